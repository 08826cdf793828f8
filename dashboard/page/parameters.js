// The parameters that vary among a sweep's trials, and the kind of axis that each needs.
//
// They are read from the configurations. The space, which here includes what trials have asked for,
// only says more of those that it names: a trial may have values outside it, from the user or from
// before a change, and derived values are not in it.

import { digitsFor, exactText, extent } from "./values.js";

// Numbers that the space does not describe are a choice if they are this few.
const MOST_UNDECLARED_LEVELS = 6;

// Whether the middle value lies nearer the geometric middle of the range than the arithmetic.
function looksLogarithmic(values) {
  const [low, high] = extent(values);
  const middle = values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
  const offCentre = (scale) =>
    Math.abs((scale(middle) - scale(low)) / (scale(high) - scale(low)) - 0.5);
  return low > 0 && high / low > 20 && offCentre(Math.log) < offCentre(Number);
}

// Where a logarithmic axis draws values that it has no place for, such as a baseline's weight decay
// of 0: a little before all the others.
function floorOf(values) {
  const [low, high] = extent(values.filter((value) => value > 0));
  const text = values.some((value) => value < 0) ? "≤ 0" : "0";
  return values.some((value) => value <= 0) && { at: low / Math.max(2, (high / low) ** 0.2), text };
}

// `seen` maps the text of each value to the value.
function described(name, seen, declared) {
  const values = [...seen.values()];
  const numeric = values.every((value) => typeof value === "number");
  const digits = digitsFor(values);
  if (!numeric || (declared?.choice ?? values.length <= MOST_UNDECLARED_LEVELS)) {
    const levels = [...seen.keys()].sort(numeric ? (a, b) => a - b : undefined);
    const place = (value) => levels.indexOf(exactText(value));
    return { name, log: false, digits, levels, numeric, place };
  }
  const log = (declared?.log ?? looksLogarithmic(values)) && values.some((value) => value > 0);
  const floor = log && floorOf(values);
  return { name, log, digits, floor, place: (value) => (floor && value <= 0 ? floor.at : value) };
}

// Each is {name, log, digits, place(value)}, where `place` gives the coordinate on its axis. A choice
// has `levels`, the texts of its values in order, and a quantity may have a `floor`, {at, text}.
export function variedParameters(trials, space) {
  const seen = new Map();
  for (const trial of trials) {
    for (const [name, value] of trial.parameters) {
      if (!seen.has(name)) seen.set(name, new Map());
      seen.get(name).set(exactText(value), value);
    }
  }
  const declared = new Map(space.map((entry) => [entry.name, entry]));
  // A choice among mappings shows as their keys.
  const isDeclared = (name) => space.some((each) => `${name}.`.startsWith(`${each.name}.`));
  return [...seen]
    .filter(([name, values]) => values.size > 1 || isDeclared(name))
    .map(([name, values]) => described(name, values, declared.get(name)));
}
