// Chooses the view from the address, and keeps it up to date.

const VIEWS = new Map([
  ["overview", overviewView],
  ["parameters", parametersView],
  ["timeline", timelineView],
  ["trials", tableView],
]);

const byId = (id) => document.getElementById(id);
const app = { single: undefined, sweep: undefined, view: undefined, viewKey: "", shown: "" };

function mount(key, makeView) {
  if (key === app.viewKey) return;
  const main = byId("view");
  const hadFocus = main.contains(document.activeElement);
  main.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  app.viewKey = key;
  app.view = makeView();
  main.replaceChildren(...app.view.elements);
  if (hadFocus) main.focus();
  scrollTo(0, 0);
}

// The history is fetched again only when the catalog has changed.
async function loadSweep(path) {
  const status = await ask("status", { sweep: path });
  const old = app.sweep?.path === path && app.sweep.status;
  if (old && old.updated === status.updated && old.state === status.state)
    app.sweep.status = status;
  else app.sweep = new Sweep(path, status, await ask("history", { sweep: path }));
  return app.sweep;
}

function showHeader(sweep, current) {
  document.title = sweep ? `${sweep.status.name} · rung` : "rung";
  fill(byId("title"), sweep ? [sweep.status.name, stateBadge(sweep.status.state)] : "All sweeps");
  const tabs = [...VIEWS.keys()].map((view) => {
    const attributes = { href: addressOf({ view }), "aria-current": view === current && "page" };
    return h("a", { ...attributes, "data-key": view }, view[0].toUpperCase() + view.slice(1));
  });
  fill(byId("tabs"), sweep && tabs);
  byId("filter").hidden = !sweep;
}

// The trials that pass the filter, best first, or all of them and what is wrong with the filter.
function filteredTrials(sweep, where) {
  const all = [...sweep.ranked, ...sweep.trials.filter((trial) => trial.value === undefined)];
  try {
    return { trials: all.filter(parseFilter(where, sweep)), problem: "" };
  } catch (error) {
    return { trials: all, problem: error.message };
  }
}

// Returns what the user should be told, if anything.
async function render() {
  app.single ??= (await ask("sweeps"))[0]?.path === ".";
  const address = location.hash; // It may change while this waits for answers.
  const { sweep: path = app.single && ".", view = "overview", trial, where = "" } = route();
  if (!path) {
    showHeader();
    mount("sweeps", sweepsView);
    await app.view.update(await ask("sweeps"));
    return "";
  }
  const sweep = await loadSweep(path);
  const { trials, problem } = filteredTrials(sweep, where);
  byId("filter").setAttribute("aria-invalid", Boolean(problem));
  const shown = JSON.stringify([address, sweep.status, document.documentElement.dataset.theme]);
  if (shown === app.shown && app.viewKey !== "sweeps") return problem;
  showHeader(sweep, trial === undefined && view);
  mount(
    JSON.stringify([path, trial ?? view]),
    trial ? trialView : (VIEWS.get(view) ?? overviewView),
  );
  app.shown = "";
  await app.view.update(sweep, trials);
  app.shown = shown;
  return problem;
}

// Renders run one at a time. The pause between them grows with their cost, so that a huge sweep
// takes no more than a tenth of a CPU from its trials; a hidden tab takes nothing.
let rendering = Promise.resolve();
let timer;

function refresh() {
  document.body.setAttribute("aria-busy", true);
  const turn = (rendering = rendering.then(async () => {
    const began = performance.now();
    fill(byId("problem"), await render().catch((error) => error.message));
    if (turn === rendering) document.body.setAttribute("aria-busy", false);
    clearTimeout(timer);
    const pause = Math.min(30000, Math.max(1000, 10 * (performance.now() - began)));
    if (!embedded) timer = setTimeout(() => document.hidden || refresh(), pause);
  }));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  refresh();
}

function followAddress() {
  byId("filter").value = route().where ?? "";
  refresh();
}

function applyFilter() {
  location.hash = addressOf({ where: byId("filter").value.trim() });
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  if (event.key === "/") byId("filter").focus();
  else if (event.key === "Escape" && route().trial) location.hash = addressOf({});
  else if (/^[1-4]$/.test(event.key)) byId("tabs").children[event.key - 1]?.click();
  else return;
  event.preventDefault();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () =>
  setTheme(document.documentElement.dataset.theme !== "dark"),
);
byId("filter").addEventListener("change", applyFilter);
byId("filter").addEventListener("input", (event) => event.target.value || applyFilter());
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", followAddress);
byId("filter").value = route().where ?? "";
setTheme(prefersDark.matches);
