// How much of the order of the trials each parameter explains, where that is more than chance.
//
// The trials' ranks are fitted by a sum of terms, one for each parameter: a smooth curve over a
// quantity, or a mean for each value of a choice. Ranks, so that a diverged trial is merely last.
// Terms join the fit one at a time, the clearest first, and each is credited only with what it adds.
// So a parameter gets nothing for having moved along with another, as happens by chance in a small
// sweep, and all the time under a search that learns.

import { exactText } from "./values.js";

// These were set on generated sweeps; see tests/dashboard/test_importance.py.
const CHANCE_OF_A_FALSE_EFFECT = 0.01; // At each step, among all the terms that are tried.
const LEAST_SHARE = 0.03;
const DEGREES = [1, 2, 4, 8];
const TRIALS_PER_COEFFICIENT = 4;
const MOST_LEVELS = 24;

function dot(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

function removeAlong(vector, unit) {
  const length = dot(vector, unit);
  for (let i = 0; i < vector.length; i++) vector[i] -= length * unit[i];
}

// Less their mean. Those that are missing become 0.
function centred(values) {
  const present = values.filter((value) => value !== undefined);
  const mean = present.reduce((sum, value) => sum + value, 0) / present.length;
  return Float64Array.from(values, (value) => (value ?? mean) - mean);
}

// Each value's place among the others, from -1 to 1. So no scale need be known.
function placesOf(values) {
  const sorted = values.filter((value) => value !== undefined).sort((a, b) => a - b);
  const last = new Map(sorted.map((value, index) => [value, index]));
  const first = new Map(sorted.map((value, index) => [value, index]).reverse());
  const place = (value) => (first.get(value) + last.get(value) + 1) / sorted.length - 1;
  return values.map((value) => (value === undefined ? undefined : place(value)));
}

// A curve of the second degree can have its best value in the middle of the range.
function curveTerms(numbers) {
  const present = numbers.filter((value) => value !== undefined);
  const room = present.length / TRIALS_PER_COEFFICIENT;
  const places = placesOf(numbers);
  const chebyshev = (degree) =>
    centred(places.map((at) => (at === undefined ? at : Math.cos(degree * Math.acos(at)))));
  const most = Math.min(room, new Set(present).size - 1, DEGREES.at(-1));
  const columns = Array.from({ length: most }, (_, index) => chebyshev(index + 1));
  const degrees = new Set(DEGREES.map((degree) => Math.min(degree, columns.length)));
  return [...degrees].map((degree) => columns.slice(0, degree));
}

// The terms to try for a parameter, each a list of columns with a number for each trial. Numbers
// get their curve even where some trials have another kind of value, such as null or "auto".
function termsFor(values) {
  const present = values.filter((value) => value !== undefined);
  const isNumber = (value) => typeof value === "number";
  if (present.every(isNumber)) return curveTerms(values);
  const texts = values.map((value) => (value === undefined ? undefined : exactText(value)));
  const groups = [...Map.groupBy(present, exactText)].filter(([, some]) => some.length > 1);
  groups.sort((a, b) => b[1].length - a[1].length);
  const indicator = ([level]) =>
    centred(texts.map((text) => (text === undefined ? undefined : Number(text === level))));
  const curves = curveTerms(values.map((value) => (isNumber(value) ? value : undefined)));
  return [groups.slice(0, MOST_LEVELS).map(indicator), ...curves.filter((term) => term.length > 0)];
}

// Unit vectors for what the columns add to `basis`.
function extensionOf(basis, columns) {
  const units = [];
  for (const column of columns) {
    const rest = column.slice();
    for (const unit of [...basis, ...units]) removeAlong(rest, unit);
    const length = Math.sqrt(dot(rest, rest));
    if (length > 1e-6) units.push(rest.map((value) => value / length));
  }
  return units;
}

// The logarithm of the chance that `added` useless columns explain this share of a variance, with
// `left` degrees of freedom to spare. It is the F test, by Bartlett's and by Wilson and Hilferty's
// approximations.
function logChance(share, added, left) {
  const chiSquared = -(left + added / 2 - 1) * Math.log(Math.max(1e-12, 1 - share));
  const variance = 2 / (9 * added);
  const z = (Math.cbrt(chiSquared / added) - 1 + variance) / Math.sqrt(variance);
  return z > 1 ? -(z * z) / 2 - Math.log(z * Math.sqrt(2 * Math.PI)) : 0;
}

// A term is judged among the trials that have its parameter, whose ranks may vary more than others'.
function judged({ name, values, columns }, basis, residual) {
  const units = extensionOf(basis, columns);
  const count = values.filter((value) => value !== undefined).length;
  const own = centred(values.map((value, i) => (value === undefined ? value : residual[i])));
  const left = count - 1 - units.length - (basis.length * count) / values.length;
  if (units.length === 0 || left < 3) return { logChance: 0 };
  const [gain, whole] = [units.reduce((sum, u) => sum + dot(residual, u) ** 2, 0), dot(own, own)];
  const byChance = (units.length * Math.max(0, whole - gain)) / left;
  return {
    name,
    units,
    gain: gain - byChance,
    logChance: logChance(gain / whole, units.length, left),
  };
}

// `parameters` maps each name to its value in each trial, undefined where a trial lacks it. Returns
// a map from the names of those with a clear effect to their shares of the variance in `ranks`.
export function clearEffects(parameters, ranks) {
  let terms = [...parameters].flatMap(([name, values]) =>
    termsFor(values).map((columns) => ({ name, values, columns })),
  );
  const [basis, residual, shares] = [[], centred(ranks), new Map()];
  const total = dot(residual, residual);
  while (dot(residual, residual) > LEAST_SHARE * total) {
    const threshold = Math.log(CHANCE_OF_A_FALSE_EFFECT / terms.length);
    const [clearest] = terms
      .map((term) => judged(term, basis, residual))
      .filter((term) => term.logChance < threshold && term.gain > LEAST_SHARE * total)
      .sort((a, b) => a.logChance - b.logChance);
    if (!clearest) break;
    shares.set(clearest.name, clearest.gain / total);
    for (const unit of clearest.units) removeAlong(residual, unit);
    basis.push(...clearest.units);
    terms = terms.filter(({ name }) => name !== clearest.name);
  }
  return shares;
}
