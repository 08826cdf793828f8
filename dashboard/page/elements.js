// Building blocks of the page. Text only ever enters as text nodes, never as markup.

import { isCurrent } from "./connection.js";
import { sentence, shortenedApart } from "./text.js";
import { exactText, valueText } from "./values.js";

const HANDLERS = ["onclick", "onchange", "onsubmit"];
const SVG_TAGS = new Set(["svg", "g", "path", "line", "rect", "text", "title"]);

export function h(tag, attributes, ...children) {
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
export function fill(parent, ...children) {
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

export const muted = (...text) => h("span", { class: "muted" }, text);
export const nothing = (...text) => h("p", { class: "empty" }, text);
export const wrapping = (...text) => h("span", { class: "text" }, text);
// A long name wraps between its words, where it can.
const breakable = (name) => name.split(/(?<=[_./])/).map((word) => [word, h("wbr", {})]);
export const warning = (text) => h("p", { class: "warning" }, sentence(text));

export function card(title, controls, ...content) {
  const head = h("div", { class: "row" }, h("h2", {}, title), controls);
  return h("section", { class: "card" }, head, content);
}

// `colour` names a variable of style.css.
export const dot = (colour, text) =>
  h("span", { class: "state", style: `--dot: var(--${colour})` }, text);

export function stateBadge(state) {
  const colours = { finished: "completed", limited: "paused", interrupted: "paused" };
  if (state === "running" && !isCurrent()) return dot("pending", "was running");
  return dot(colours[state] ?? state, state);
}

// A trial's state, and whatever sets it apart from the others in that state.
export function trialBadge({ sweep, leaders }, trial) {
  const flags = [
    sweep.isSlow(trial) && "slow",
    leaders.damaged.includes(trial.id) && "damaged checkpoint",
    trial.excluded && "excluded",
    sweep.isBaseline(trial) && "baseline",
  ];
  const flag = (text) => [" ", h("span", { class: "flag" }, text)];
  return [stateBadge(trial.state), flags.filter(Boolean).map(flag)];
}

export function meter(share, label) {
  const percent = Math.round(100 * share);
  const attributes = { class: "meter", role: "meter", "aria-label": label };
  const bar = h("div", { style: `width: ${100 * share}%` });
  return h("div", { ...attributes, "aria-valuenow": percent }, bar);
}

// Each row is a label, a share from 0 to 1, and the text of its value.
export function bars(rows) {
  const cells = rows.map(([label, share, text]) => [
    h("span", {}, breakable(label)),
    meter(share, label),
    h("span", {}, text),
  ]);
  return h("div", { class: "bars" }, cells);
}

export function pairs(entries, digits) {
  const cells = [...entries].map(([name, value]) => {
    const attributes = { title: exactText(value), class: typeof value === "number" && "number" };
    return [h("dt", {}, breakable(name)), h("dd", attributes, valueText(value, digits))];
  });
  return h("dl", { class: "pairs" }, cells);
}

export function menu(label, options, chosen, onChoose) {
  const attributes = { "aria-label": label, onchange: (event) => onChoose(event.target.value) };
  const texts = shortenedApart(options, 28);
  const option = (value, index) => h("option", { value, selected: value === chosen }, texts[index]);
  return h("select", attributes, options.map(option));
}

export function checkbox(attributes, onTick) {
  const onchange = (event) => onTick(event.target.checked);
  return h("input", { type: "checkbox", ...attributes, onchange });
}

export const errorText = (error) =>
  error ? h("span", { class: "error line", title: error }, error.split("\n")[0]) : false;
