// Building blocks of the page. Text only ever enters as text nodes, never as markup.

const HANDLERS = ["onclick", "onchange"];
const SVG_TAGS = new Set(["svg", "g", "path", "line", "rect", "text", "title"]);

function h(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  const present = children.flat(Infinity).filter((child) => child != null && child !== false);
  for (const child of present) element.append(child);
  return element;
}

// Makes the children like these, and keeps every node that it can: so a click that has begun, a
// selection, the focus and scrolling all survive an update. `data-key` tells nodes apart.
function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren(parent, h("div", {}, children));
  if (focused && !parent.contains(document.activeElement)) {
    parent.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

function patchChildren(parent, model) {
  const keyOf = (node) => node.dataset?.key;
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  let here = parent.firstChild;
  for (const wanted of [...model.childNodes]) {
    const old = keyOf(wanted) ? keyed.get(keyOf(wanted)) : here && !keyOf(here) && here;
    keyed.delete(keyOf(wanted));
    const reused = old && old.nodeName === wanted.nodeName;
    if (reused && old === here) here = here.nextSibling;
    else parent.insertBefore(reused ? old : wanted, here);
    if (reused) patch(old, wanted);
  }
  while (here) {
    const surplus = here;
    here = here.nextSibling;
    surplus.remove();
  }
}

function patch(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (!model.data.startsWith(node.data)) node.data = model.data;
    else if (model.length > node.length) node.appendData(model.data.slice(node.length));
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of HANDLERS) node[name] = model[name];
  const { checked, selectedIndex } = model;
  patchChildren(node, model);
  if (node.checked !== checked) node.checked = checked;
  if (node.selectedIndex !== selectedIndex) node.selectedIndex = selectedIndex;
}

const muted = (...text) => h("span", { class: "muted" }, text);
const nothing = (...text) => h("p", { class: "empty" }, text);
const wrapping = (...text) => h("span", { class: "text" }, text);
// A long name wraps between its words, where it can.
const breakable = (name) => name.split(/(?<=[_./])/).map((word) => [word, h("wbr", {})]);
const warning = (text) => h("p", { class: "warning" }, capitalised(text));

function card(title, controls, ...content) {
  const head = h("div", { class: "row" }, h("h2", {}, title), controls);
  return h("section", { class: "card" }, head, content);
}

// `colour` names a variable of style.css.
const dot = (colour, text) => h("span", { class: "state", style: `--dot: var(--${colour})` }, text);

function stateBadge(state) {
  const colours = { finished: "completed", limited: "paused", interrupted: "paused" };
  if (state === "running" && !isCurrent()) return dot("pending", "was running");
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
    h("span", {}, breakable(label)),
    meter(share, label),
    h("span", {}, text),
  ]);
  return h("div", { class: "bars" }, cells);
}

function pairs(entries, digits) {
  const cells = [...entries].map(([name, value]) => {
    const attributes = { title: exactText(value), class: typeof value === "number" && "number" };
    return [h("dt", {}, breakable(name)), h("dd", attributes, valueText(value, digits))];
  });
  return h("dl", { class: "pairs" }, cells);
}

function menu(label, options, chosen, onChoose) {
  const attributes = { "aria-label": label, onchange: (event) => onChoose(event.target.value) };
  const texts = shortenedApart(options, 28);
  const option = (value, index) => h("option", { value, selected: value === chosen }, texts[index]);
  return h("select", attributes, options.map(option));
}

function checkbox(attributes, onTick) {
  const onchange = (event) => onTick(event.target.checked);
  return h("input", { type: "checkbox", ...attributes, onchange });
}

// A column is {title, cell(row)}. It may have `number` to align it, and what `sortedRows` adds.
function table(columns, rows, classOfRow = () => false) {
  const align = (column) => column.number && "number";
  const head = columns.map((column, index) => {
    const button = { onclick: column.onSort, "data-key": `sort ${index}` };
    const attributes = { scope: "col", class: align(column), "aria-sort": column.sort };
    return h("th", attributes, column.onSort ? h("button", button, column.title) : column.title);
  });
  const cells = (row) =>
    columns.map((column) => h("td", { class: align(column) }, column.cell(row)));
  const body = rows.map((row) => h("tr", { class: classOfRow(row) }, cells(row)));
  const whole = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroll" }, whole);
}

// Missing values and NaN come last in either direction, and numbers go before text.
function compareValues(a, b, descending) {
  const lacks = (value) => value == null || Number.isNaN(value);
  if (lacks(a) || lacks(b)) return lacks(a) - lacks(b);
  const key = (value) => (typeof value === "number" ? [0, value] : [1, exactText(value)]);
  const [[kindA, x], [kindB, y]] = [key(a), key(b)];
  return (kindA - kindB || (x < y ? -1 : x > y ? 1 : 0)) * (descending ? -1 : 1);
}

// Sorts as the address says, or else by the column whose key is `usual`. A column that sorts has a
// `key` and `read(row)`, and `isMoreBetter` if its greatest go first.
function sortedRows(columns, rows, usual) {
  const [, key, direction] = /^(.*):(asc|desc)$/s.exec(route().sort ?? "") ?? [];
  const chosen = key && columns.find((column) => column.key === key);
  const sorted = chosen || columns.find((column) => column.key === usual);
  const descending = chosen ? direction === "desc" : Boolean(sorted.isMoreBetter);
  sorted.sort = descending ? "descending" : "ascending";
  for (const column of columns.filter((each) => each.key)) {
    const down = column === sorted ? !descending : column.isMoreBetter;
    column.onSort = () => amend({ sort: `${column.key}:${down ? "desc" : "asc"}`, page: "" });
  }
  const values = new Map(rows.map((row) => [row, sorted.read(row)]));
  return rows.toSorted((a, b) => compareValues(values.get(a), values.get(b), descending));
}

const errorText = (error) =>
  error ? h("span", { class: "error line", title: error }, error.split("\n")[0]) : false;
