// Tables, and the columns that several views share.

import { amend, route } from "./address.js";
import { checkbox, h, wrapping } from "./elements.js";
import { OWN_NAMES } from "./filter.js";
import { shortened } from "./text.js";
import { compareValues, valueText } from "./values.js";

// A column is {title, cell(row)}. It may have `number` to align it, and what `sortedRows` adds.
// Rows that change places need `keyOf`, so that the focus and a click go with them.
export function table(columns, rows, { classOf, keyOf } = {}) {
  const align = (column) => column.number && "number";
  const head = columns.map((column, index) => {
    const button = { onclick: column.onSort, "data-key": `sort ${index}` };
    const attributes = { scope: "col", class: align(column), "aria-sort": column.sort };
    return h("th", attributes, column.onSort ? h("button", button, column.title) : column.title);
  });
  const cells = (row) =>
    columns.map((column) => h("td", { class: align(column) }, column.cell(row)));
  const body = rows.map((row) =>
    h("tr", { class: classOf?.(row), "data-key": keyOf && `row ${keyOf(row)}` }, cells(row)),
  );
  const whole = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroll" }, whole);
}

// Sorts as the address says, or else by the column whose key is `usual`. A column that sorts has a
// `key` and `read(row)`, and `isMoreBetter` if its greatest go first.
export function sortedRows(columns, rows, usual) {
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

export function valueColumn(key, title, read, { number = true, digits, isMoreBetter } = {}) {
  const text = (row) => valueText(read(row), digits);
  const cell = number ? text : (row) => wrapping(shortened(text(row), 200));
  return { key, title, read, number, isMoreBetter, cell };
}

// Columns are told apart by key, since a parameter may be named like any other column.
export function parameterColumns(sweep, trialOf = (row) => row) {
  const isShared = (name) =>
    OWN_NAMES.has(name) ||
    sweep.metrics.includes(name) ||
    ["steps", "time", "error", "rank"].includes(name);
  return sweep.parameters.map(({ name, levels, numeric, digits }) => {
    const read = (row) => trialOf(row).parameters.get(name);
    const key = `config.${name}`;
    return valueColumn(key, isShared(name) ? key : name, read, {
      number: !levels || numeric,
      digits,
    });
  });
}

export const comparedIds = () => [...new Set(route().compare?.match(/\d+/g)?.map(Number))];

export function compareBox({ id }) {
  const name = `Compare trial ${id}`;
  const attributes = { checked: comparedIds().includes(id), "aria-label": name, "data-key": name };
  return checkbox(attributes, (isTicked) => {
    const others = comparedIds().filter((other) => other !== id);
    amend({ compare: (isTicked ? [...others, id] : others).join() });
  });
}
