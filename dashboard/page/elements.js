// Building blocks of the page. Text only ever enters as text nodes, never as markup.

function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

// Replaces the children if they differ. Keyboard focus returns to the element with the same key,
// and a wide table stays scrolled.
function fill(parent, ...children) {
  const draft = h("div", {}, children);
  if (draft.innerHTML === parent.innerHTML) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const scrolled = parent.querySelector(".scroll")?.scrollLeft;
  parent.replaceChildren(...draft.childNodes);
  if (scrolled) parent.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (focused)
    parent.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function numberText(value, digits = 4) {
  if (value === undefined) return "";
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";
  if (Number.isSafeInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

function exactText(value) {
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

const valueText = (value, digits) =>
  typeof value === "number" ? numberText(value, digits) : exactText(value);
const countText = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const words = (name) => name.replaceAll("_", " ");

function durationText(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${two((seconds / 60) % 60)}m`;
}

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${unit}`;
}

const muted = (...text) => h("span", { class: "muted" }, text);
const nothing = (text) => h("p", { class: "empty" }, text);

function card(title, controls, ...content) {
  const head = h("div", { class: "row" }, h("h2", {}, title), controls);
  return h("section", { class: "card" }, head, content);
}

// `colour` names a variable of style.css.
const dot = (colour, text) => h("span", { class: "state", style: `--dot: var(--${colour})` }, text);

function stateBadge(state) {
  const colours = { finished: "completed", limited: "paused", interrupted: "paused" };
  return dot(colours[state] ?? state, state);
}

function meter(share, label) {
  const percent = Math.round(100 * share);
  const attributes = { class: "meter", role: "meter", "aria-label": label };
  const bar = h("div", { style: `width: ${100 * share}%` });
  return h("div", { ...attributes, "aria-valuenow": percent }, bar);
}

// Each row is a label, a share from 0 to 1, and the text of its value.
function bars(rows) {
  const cells = rows.map(([label, share, text]) => [
    h("span", {}, label),
    meter(share, label),
    h("span", {}, text),
  ]);
  return h("div", { class: "bars" }, cells);
}

function pairs(entries, digits) {
  const cells = [...entries].map(([name, value]) => [
    h("dt", {}, name),
    h("dd", { title: exactText(value) }, valueText(value, digits)),
  ]);
  return h("dl", { class: "pairs" }, cells);
}

// A column is {title, cell(row)}, and may have `number` to align it, `sort` and `onSort`.
function table(columns, rows) {
  const align = (column) => column.number && "number";
  const head = columns.map((column, index) => {
    const button = { onclick: column.onSort, "data-key": `sort ${index}` };
    const attributes = { scope: "col", class: align(column), "aria-sort": column.sort };
    return h("th", attributes, column.onSort ? h("button", button, column.title) : column.title);
  });
  const cells = (row) =>
    columns.map((column) => h("td", { class: align(column) }, column.cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  const whole = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroll" }, whole);
}

const errorText = (error) => error && h("span", { class: "error", title: error }, error);

// The address bar holds the whole state of the page: sweep, view, trial and filter.
const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressOf(changes) {
  const entries = Object.entries({ ...route(), trial: "", ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== ""))}`;
}

function trialLink(id, text = id) {
  return h("a", { href: addressOf({ trial: id }), "data-key": `trial ${id}` }, text);
}
