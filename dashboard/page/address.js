// The address holds the state of the page, so Back, a reload and a bookmark all restore it.

import { h } from "./elements.js";

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// The present address with these changes. It leaves the open trial, unless they name one.
function addressOf(changes) {
  const entries = Object.entries({ ...route(), trial: "", ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== ""))}`;
}

// Changes that clear the present address, and then set these.
export function onlyThese(changes) {
  return { ...Object.fromEntries(Object.keys(route()).map((name) => [name, ""])), ...changes };
}

export function go(changes) {
  location.hash = addressOf(changes);
}

// For a choice within a view, which Back should not have to step through. The address is given in
// full, since in a notebook's frame a relative one would lead to the notebook.
export function amend(changes) {
  const address = addressOf({ trial: route().trial ?? "", ...changes });
  location.replace(location.href.split("#")[0] + address);
}

// Where it leads is worked out at the click, which may itself have just applied the filter.
export function link(changes, text, attributes = {}) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return h("a", { href: addressOf(changes), onclick, ...attributes }, text);
}

export const trialLink = (id, text = id) =>
  link({ trial: id }, text, { "data-key": `trial ${id}` });
export const filtered = (where) => ({ where, page: "" });
