// The language of `rung trials --where`, as in storage/catalog/comparison.cc and trial_query.cc. A
// report has no server to ask, so it is written here again; test_agreement.py holds the two together.

import { hasNoValue } from "./sweep.js";

export const OWN_NAMES = new Map([
  ["trial", ["id", "the trial's number"]],
  ["state", ["state", "the trial's state"]],
  ["epochs", ["epochs", "how many the trial has trained"]],
  ["best_epoch", ["bestEpoch", "the trial's best epoch"]],
]);
const TRIAL_STATES = ["pending", "running", "paused", "stopped", "completed", "failed"];

function numberIn(text) {
  if (/^-?inf(inity)?$/i.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  if (/^-?nan(\(\w*\))?$/i.test(text)) return NaN;
  const digits = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.exec(text)?.[1];
  const number = Number(text);
  const fits = Number.isFinite(number) && (number !== 0 || Number(digits) === 0);
  return digits && fits ? number : undefined;
}

// Each is {name, relation, text, number, isQuoted, source}.
function parseComparisons(expression) {
  const malformed = (why) =>
    new Error(`The filter ${why}. Write it as in: lr<0.01 and state=completed`);
  const trimmed = (text) => text.replace(/^ +| +$/g, "");
  const comparisons = [];
  for (let rest = expression; rest; ) {
    const [, spacedName, relation, spacedValue] = /^([^=!<>]*)([=!<>]=?)(.*)$/s.exec(rest) ?? [];
    if (!relation) throw malformed("lacks a comparison");
    const [name, value] = [trimmed(spacedName), trimmed(spacedValue)];
    if (!name || relation === "!") throw malformed("is malformed");
    const quoted = /^["']/.test(value) ? value.indexOf(value[0], 1) + 1 : undefined;
    if (quoted === 0) throw malformed("lacks a closing quote");
    const [, first, others = ""] = /^(.*?)(?: and (.*))?$/s.exec(value.slice(quoted));
    const bare = trimmed(first);
    if (quoted && bare) throw malformed("goes on after a closing quote");
    if (!quoted && !bare) throw malformed("lacks a value");
    if (/[=<>]/.test(bare)) throw malformed("has comparisons that are not joined by “and”");
    if (bare.endsWith(" and")) throw malformed("lacks a comparison after “and”");
    const [text, number] = quoted ? [value.slice(1, quoted - 1)] : [bare, numberIn(bare)];
    if (/[<>]/.test(relation) && number === undefined) {
      throw malformed("orders by something that is not a number");
    }
    const source = name + relation + (quoted ? value.slice(0, quoted) : bare);
    comparisons.push({ name, relation, text, number, isQuoted: Boolean(quoted), source });
    rest = others;
  }
  return comparisons;
}

// A value in stored JSON as it is spelled there, where 1.0 is not 1. To keep their spelling, numbers
// pass through the parser as marked strings.
export function storedSpelling(json, name) {
  const mark = (token) => (token[0] === '"' ? token : `"\\u0000${token}"`);
  const marked = json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, mark);
  const leaf = JSON.parse(marked)[name];
  return JSON.stringify(leaf).replace(/"\\u0000([\d.eE+-]+)"/g, "$1");
}

function metricSpelling(value) {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return "null";
  if (size === 0 || (size >= 1e-4 && size < 1e15)) return `${value}`.replace(/^-?\d+$/, "$&.0");
  return value.toExponential().replace(/e([-+])(\d)$/, "e$10$2");
}

// What a name in a filter means for a trial: {value, spell()}, or undefined.
function lookUp(sweep, trial, name) {
  const plain = (value) => ({ value, spell: () => JSON.stringify(value) });
  const after = (prefix) => (name.startsWith(prefix) ? name.slice(prefix.length) : name);
  const stored = (values, json, key) => ({
    value: values.get(key),
    spell: () => storedSpelling(json, key),
  });
  if (OWN_NAMES.has(name)) return plain(trial[OWN_NAMES.get(name)[0]]);
  const parameter = [name, after("config.")].find((key) => trial.parameters.has(key));
  if (parameter !== undefined) return stored(trial.parameters, trial.stored.config, parameter);
  const value = trial.metrics.get(name) ?? trial.metrics.get(after("metrics."));
  if (value !== undefined) return { value, spell: () => metricSpelling(value) };
  const { repeats, breeds, report_every: inSteps } = sweep.status;
  if (repeats && (name === "configuration" || name === "repeat")) return plain(trial[name]);
  if (breeds && name === "parent") return plain(trial.stored.parent);
  if (inSteps && name === "steps") return plain(sweep.reached(trial.epochs, trial));
  if (inSteps && name === "best_step") {
    return plain(trial.bestEpoch && sweep.reached(trial.bestEpoch, trial));
  }
  const note = after("notes.");
  if (trial.notes.has(note)) return stored(trial.notes, trial.stored.notes, note);
  if (name === "excluded") return plain(trial.excluded);
  return name === "no_value" ? plain(hasNoValue(trial)) : undefined;
}

function holds(found, { relation, text, number }) {
  if (!found) return false;
  const { value } = found;
  const numeric = number !== undefined && typeof value === "number";
  const same = numeric
    ? value === number || Object.is(value, number)
    : (typeof value === "string" ? value : found.spell()) === text;
  if (relation === "!=") return !same;
  if (relation[0] === "=") return same;
  const beyond = relation[0] === "<" ? value < number : value > number;
  return numeric && (beyond || (same && relation.endsWith("=")));
}

// A list, or a mistyped number, would otherwise be taken for a word that no trial happens to have.
function requirePlausibleValue(sweep, { name, text, number, isQuoted }) {
  if (isQuoted || number !== undefined || text === "null") return;
  const found = sweep.trials.map((t) => lookUp(sweep, t, name)).filter((f) => f?.value != null);
  if (found.some((each) => holds(each, { relation: "=", text }))) return;
  if (/^(?![[{]).*[, |&]/s.test(text)) {
    throw new Error(
      `A comparison takes one value, and no trial's ${name} is “${text}”. For a range, join two comparisons with “and”.`,
    );
  }
  if (found.length > 0 && found.every(({ value }) => typeof value === "number")) {
    throw new Error(`${name} is a number, and “${text}” is not.`);
  }
}

// Returns a test of a trial, or throws an Error that says what is wrong with the expression.
export function parseFilter(expression, sweep) {
  const comparisons = parseComparisons(expression);
  for (const comparison of comparisons) {
    const { name, text } = comparison;
    const isKnown = sweep.modeOf(name) || sweep.trials.some((t) => lookUp(sweep, t, name));
    if (!isKnown && sweep.trials.length > 0) {
      throw new Error(`No trial has a parameter or metric “${name}”.`);
    }
    if (name === "state" && !TRIAL_STATES.includes(text)) {
      throw new Error(`There is no state “${text}”; use one of ${TRIAL_STATES.join(", ")}.`);
    }
    requirePlausibleValue(sweep, comparison);
  }
  return (trial) => comparisons.every((each) => holds(lookUp(sweep, trial, each.name), each));
}

// The names that reach a parameter and a metric in a filter, even if something else hides them.
export const parameterName = (name) => (OWN_NAMES.has(name) ? `config.${name}` : name);
export const metricName = (sweep, name) =>
  OWN_NAMES.has(name) || sweep.parameterNames.has(name) ? `metrics.${name}` : name;

// For each name in a valid filter that could mean two things, which it does mean.
export function ambiguities(expression, sweep) {
  const names = new Set(parseComparisons(expression).map(({ name }) => name));
  return [...names].flatMap((name) => {
    const [isOwn, isParameter] = [OWN_NAMES.has(name), sweep.parameterNames.has(name)];
    const meaning = `“${name}” is ${isOwn ? OWN_NAMES.get(name)[1] : "the parameter"}`;
    if (isOwn && isParameter) return `${meaning}; the parameter is config.${name}.`;
    const hidesMetric = (isOwn || isParameter) && sweep.metrics.includes(name);
    return hidesMetric ? `${meaning}; the metric is metrics.${name}.` : [];
  });
}

// How a filter writes a trial's value of a parameter.
export function literalOf(sweep, trial, name) {
  const { value, spell } = lookUp(sweep, trial, name);
  if (value === null || ["number", "boolean"].includes(typeof value)) return spell();
  const text = typeof value === "string" ? value : spell();
  const quote = ['"', "'"].find((mark) => !text.includes(mark)) ?? "";
  return quote + text + quote;
}

// The valid filter `where`, with these comparisons in place of any that it has on `names`.
export function refiltered(where, names, comparisons) {
  const others = parseComparisons(where).filter((each) => !names.includes(each.name));
  return [...others.map(({ source }) => source), ...comparisons].join(" and ");
}
