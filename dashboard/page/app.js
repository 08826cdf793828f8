// Chooses the view from the address, and keeps it up to date.
//
// A view is a function that returns {elements, update(scene)}. Its elements last, so zoom, focus and
// scrolling survive updates. A scene has the `sweep`; the filter, `where`; the trials `matching` it,
// best first; as `trials`, those of them that are not excluded; their `leaders`, from results.js; and
// the first of those, `best`.

import { filtered, go, link, onlyThese, route } from "./address.js";
import { ask, askIfAble, connection, embedded, isCurrent, noteFailure } from "./connection.js";
import { fill, h, muted, stateBadge, warning } from "./elements.js";
import { ambiguities, parseFilter } from "./filter.js";
import { askForResults } from "./results.js";
import { latestChange } from "./steering.js";
import { Sweep } from "./sweep.js";
import { capitalised, counted, countText, dateText, durationText } from "./text.js";
import { ancestryView } from "./views/ancestry.js";
import { compareView } from "./views/compare.js";
import { overviewView } from "./views/overview.js";
import { parametersView } from "./views/parameters.js";
import { repeatsView } from "./views/repeats.js";
import { sweepsView } from "./views/sweeps.js";
import { timelineView } from "./views/timeline.js";
import { tradeOffsView } from "./views/tradeoffs.js";
import { trialView } from "./views/trial.js";
import { trialsView } from "./views/trials.js";

const hasTradeOffs = (status) => status.objectives.length + status.constraints.length > 1;
const VIEWS = new Map([
  ["overview", { make: overviewView }],
  ["parameters", { make: parametersView }],
  ["timeline", { make: timelineView }],
  ["trials", { make: trialsView }],
  ["compare", { make: compareView }],
  ["trade-offs", { make: tradeOffsView, suits: hasTradeOffs }],
  ["repeats", { make: repeatsView, suits: (status) => status.repeats > 1 }],
  ["ancestry", { make: ancestryView, suits: (status) => status.breeds }],
]);

const byId = (id) => document.getElementById(id);
const app = {
  sweeps: undefined,
  sweep: undefined,
  view: undefined,
  viewKey: "",
  shown: "",
  heard: undefined, // When the data was last brought up to date, in seconds since 1970.
  where: undefined, // The filter that the box was last seen to agree with.
};
const places = new Map();

const withKey = (key) => [...byId("view").querySelectorAll(`[data-key="${CSS.escape(key)}"]`)];

// Two links to one trial have the same key, so they are also counted.
function placeInView() {
  const { key } = document.activeElement.dataset;
  return { scrollY, key, index: key && withKey(key).indexOf(document.activeElement) };
}

// A view that is returned to is scrolled to where it was left, and has the focus where it was.
async function show(key, makeView, subject) {
  if (key === app.viewKey) return app.view.update(subject);
  const main = byId("view");
  const hadFocus = main.contains(document.activeElement);
  const [left, place = { scrollY: 0 }] = [placeInView(), places.get(key)];
  places.set(app.viewKey, left);
  main.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  [app.viewKey, app.view] = [key, makeView()];
  main.replaceChildren(...app.view.elements);
  if (hadFocus) main.focus({ preventScroll: true });
  await app.view.update(subject);
  scrollTo(0, place.scrollY);
  if (![main, document.body].includes(document.activeElement)) return;
  // From one trial to the next, the focus stays on "Next".
  const again = ({ key, index }) => key && withKey(key)[index];
  ((left.key?.startsWith("step ") && again(left)) || again(place))?.focus({ preventScroll: true });
}

// A change to a sweep that is not running leaves `updated` as it is.
const versionOf = ({ updated, state, changes }) => `${updated} ${state} ${changes.length}`;

// The history is fetched again only when the catalog has changed.
async function loadSweep(path) {
  const old = app.sweep?.path === path && app.sweep.status;
  try {
    const status = await ask("status", { sweep: path });
    if (old && versionOf(old) === versionOf(status)) {
      app.sweep.status = status;
    } else {
      app.sweep = new Sweep(path, status, await ask("history", { sweep: path }));
    }
  } catch (error) {
    if (!old) throw error;
    noteFailure(error);
  }
  return app.sweep;
}

// An invalid filter is not applied, and `problem` says why.
async function sceneOf(sweep, where) {
  let scene;
  try {
    scene = { sweep, where, matching: sweep.ranked.filter(parseFilter(where, sweep)) };
  } catch (error) {
    scene = { sweep, where: "", matching: sweep.ranked, problem: error.message };
  }
  scene.trials = scene.matching.filter((trial) => !trial.excluded);
  const leaders = await askForResults("leaders", scene);
  return { ...scene, leaders, best: leaders.results[0] };
}

function showHeader(status, views = [], current) {
  const folder = status && status.title !== status.name && status.title;
  document.title = [folder, status?.name, "rung"].filter(Boolean).join(" · ");
  fill(
    byId("title"),
    status ? [status.name, folder && muted(folder), stateBadge(status.state)] : "All sweeps",
  );
  const tab = (view) =>
    link({ view }, capitalised(view), {
      "aria-current": view === current && "page",
      "data-key": view,
    });
  fill(byId("tabs"), views.map(tab));
  byId("filter").hidden = !status;
}

function filterSummary({ sweep, where, matching, problem }) {
  const clear = link(filtered(""), "Clear the filter");
  if (problem) return ["The filter is not applied. ", clear];
  if (!where) return [];
  const share = `${countText(matching.length)} of ${counted(sweep.trials.length, "trial")} match. `;
  const count = matching.length > 0 ? share : h("b", {}, "No trial matches. ");
  return [count, ambiguities(where, sweep).map((text) => `${text} `), clear];
}

// What holds for the whole sweep, and so stands above every view.
function notices({ sweep, leaders }) {
  const slow = ({ trial, text }) =>
    h(
      "p",
      { class: "warning" },
      link({ trial }, capitalised(text), { "data-key": `slow ${trial}` }),
    );
  return [latestChange(sweep), sweep.status.slow.map(slow), leaders.notes.map(warning)];
}

// Returns what the user should be told, if anything.
async function render() {
  const address = location.hash; // It may change while this waits for answers.
  const { sweep: named, view: wanted, trial, where = "" } = route();
  connection.refusal = undefined;
  const isSingle = () => app.sweeps?.[0]?.path === ".";
  if (!named && !isSingle()) app.sweeps = (await askIfAble("sweeps")) ?? app.sweeps;
  const path = named ?? (isSingle() && ".");
  const scene = path && (await sceneOf(await loadSweep(path), where));
  fill(byId("notices"), scene && notices(scene));
  const facts = scene ? [scene.sweep.status, leadersDigest(scene.leaders)] : app.sweeps;
  const shown = JSON.stringify([
    address,
    facts,
    isCurrent(),
    document.documentElement.dataset.theme,
  ]);
  if (shown === app.shown || !facts) return scene?.problem;
  app.shown = "";
  fill(byId("matches"), scene && filterSummary(scene));
  byId("filter").setAttribute("aria-invalid", Boolean(scene?.problem));
  if (scene) {
    const { status } = scene.sweep;
    const views = [...VIEWS.keys()].filter((name) => VIEWS.get(name).suits?.(status) ?? true);
    const view = views.includes(wanted) ? wanted : "overview";
    showHeader(status, views, trial === undefined && view);
    await show(
      JSON.stringify([path, trial ?? view]),
      trial ? trialView : VIEWS.get(view).make,
      scene,
    );
  } else {
    showHeader();
    await show("sweeps", sweepsView, app.sweeps);
  }
  if (!connection.refusal) app.shown = shown;
  return scene?.problem;
}

const leadersDigest = ({ results, ...rest }) => [results.map((r) => [r.trial.id, r.epoch]), rest];

function showAge(problem) {
  const heard = app.heard && dateText(app.heard);
  const age = heard && durationText(Math.max(1, Date.now() / 1000 - app.heard));
  const outage = connection.isLost ? "The dashboard is not answering." : connection.refusal;
  const stale = heard ? `This is how things stood ${age} ago. ` : "";
  fill(
    byId("age"),
    embedded ? `Report of ${dateText(embedded.written, "long")}` : heard && `As of ${heard}`,
  );
  fill(byId("problem"), outage ? `${outage} ${stale}Trying again…` : problem);
}

// Renders run one at a time. The pause between them grows with their cost, so that a huge sweep
// takes no more than a tenth of a CPU from its trials. A hidden tab does not poll.
let rendering = Promise.resolve();
let timer;

function refresh() {
  document.body.setAttribute("aria-busy", true);
  const turn = rendering.then(async () => {
    const began = performance.now();
    try {
      const problem = await render();
      if (isCurrent()) app.heard = Date.now() / 1000;
      showAge(problem);
    } catch (error) {
      showAge(error.message);
    }
    if (turn === rendering) document.body.setAttribute("aria-busy", false);
    clearTimeout(timer);
    const cost = connection.isLost ? 0 : performance.now() - began;
    if (!embedded) timer = setTimeout(poll, Math.min(30000, Math.max(1000, 10 * cost)));
  });
  rendering = turn;
}

async function poll() {
  if (document.hidden) return;
  if (connection.isLost) await connection.probe();
  refresh();
}

// A notebook's frame is denied storage, and then the choice lasts only as long as the page.
const theme = {
  system: matchMedia("(prefers-color-scheme: dark)"),

  apply() {
    try {
      this.chosen = localStorage.getItem("rung-theme") ?? undefined;
    } catch {}
    document.documentElement.dataset.theme =
      this.chosen ?? (this.system.matches ? "dark" : "light");
    refresh();
  },

  // Switching back to what the system has follows the system again.
  toggle() {
    const dark = document.documentElement.dataset.theme !== "dark";
    this.chosen = dark === this.system.matches ? undefined : dark ? "dark" : "light";
    try {
      if (this.chosen) localStorage.setItem("rung-theme", this.chosen);
      else localStorage.removeItem("rung-theme");
    } catch {}
    this.apply();
  },
};

// What has been typed since the box itself set the filter stays.
function followAddress() {
  const { where = "" } = route();
  if (where !== app.where) [app.where, byId("filter").value] = [where, where];
  refresh();
}

// Not on `change`, which does not come if the box is emptied and the same is typed again.
function applyFilter() {
  app.where = byId("filter").value.trim();
  if (app.where !== (route().where ?? "")) go(filtered(app.where));
}

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  const hasDialog = document.querySelector("dialog[open]");
  if (isTyping || hasDialog || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") byId("filter").focus();
  else if (event.key === "Escape" && route().trial) go({});
  else if (/^[1-9]$/.test(event.key)) byId("tabs").children[event.key - 1]?.click();
  else return;
  event.preventDefault();
}

// In a notebook the page is the text of a frame, with no address of its own. The frame's name then
// holds the first view.
if (location.protocol === "about:" && window.name.startsWith("#")) location.hash = window.name;
history.scrollRestoration = "manual";
theme.system.addEventListener("change", () => theme.apply());
byId("theme").addEventListener("click", () => theme.toggle());
byId("home").addEventListener("click", (event) => {
  event.preventDefault();
  go(onlyThese({}));
});
byId("filter").addEventListener("blur", applyFilter);
byId("filter").addEventListener("keydown", (event) => event.key === "Enter" && applyFilter());
byId("filter").addEventListener("input", (event) => event.target.value || applyFilter());
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", poll);
addEventListener("hashchange", followAddress);
addEventListener("steered", refresh);
app.where = byId("filter").value = route().where ?? "";
theme.apply();
