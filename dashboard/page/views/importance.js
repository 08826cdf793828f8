// Which parameters matter, and which of their values do well or fail.

import { ascending } from "../charts/axes.js";
import { bars, h, muted, nothing, pairs } from "../elements.js";
import { hasOutcome } from "../sweep.js";
import { shortened, shortenedApart } from "../text.js";
import { digitsFor, exactText, numberText } from "../values.js";

const FEWEST_FOR_IMPORTANCE = 8;

// The trials that have an outcome, one for each configuration, best first. Each is {trial, tie};
// neighbours with the same `tie` are level. Those that failed without a result are last.
export function outcomesOf(sweep, trials) {
  const firsts = [...Map.groupBy(trials.filter(hasOutcome), (t) => t.configuration).values()];
  return firsts.map(([trial]) => {
    const { maturity, value } = trial.contender ?? { value: sweep.loss(trial.value) };
    return { trial, tie: `${maturity} ${value}` };
  });
}

export function leadingFifth(outcomes) {
  const fifth = outcomes.slice(0, Math.ceil(outcomes.length / 5));
  return fifth.map(({ trial }) => trial).filter((trial) => trial.contender);
}

// The share of the variance in the trials' ranks that grouping them by this parameter explains,
// less what chance would explain (epsilon squared). Ranks, so that a diverged trial is merely last.
function importance(parameter, outcomes) {
  const samples = [];
  for (let first = 0, end = 0; first < outcomes.length; first = end) {
    while (end < outcomes.length && outcomes[end].tie === outcomes[first].tie) end++;
    for (const { trial } of outcomes.slice(first, end)) {
      const value = trial.parameters.get(parameter.name);
      if (value !== undefined) samples.push({ value, rank: (first + end) / 2 });
    }
  }
  const count = samples.length;
  const bins = Math.min(12, Math.max(2, Math.round(Math.sqrt(count) / 1.5)));
  if (!parameter.levels) samples.sort((a, b) => a.value - b.value);
  const mean = samples.reduce((sum, { rank }) => sum + rank, 0) / count;
  const groups = new Map();
  let [total, between, key] = [0, 0, 0];
  samples.forEach(({ value, rank }, index) => {
    if (parameter.levels) key = exactText(value);
    else if (value !== samples[index - 1]?.value) key = Math.floor((index * bins) / count);
    const [size, sum] = groups.get(key) ?? [0, 0];
    groups.set(key, [size + 1, sum + rank - mean]);
    total += (rank - mean) ** 2;
  });
  for (const [size, sum] of groups.values()) between += sum ** 2 / size;
  if (total === 0 || groups.size >= count) return 0;
  return Math.max(0, 1 - ((1 - between / total) * (count - 1)) / (count - groups.size));
}

// The middle half of a quantity's values, or the commonest level.
function favouredValues({ name, levels }, trials) {
  const values = trials.map((t) => t.parameters.get(name)).filter((value) => value !== undefined);
  if (values.length === 0) return "–";
  if (levels) {
    const groups = [...Map.groupBy(values, exactText)];
    const [level, same] = groups.reduce((a, b) => (b[1].length > a[1].length ? b : a));
    return `${shortenedApart(levels, 32)[levels.indexOf(level)]} (${same.length} of ${values.length})`;
  }
  values.sort(ascending);
  const quartiles = [0.25, 0.75].map((share) => values[Math.floor(share * values.length)]);
  const digits = digitsFor(quartiles, quartiles[0] === quartiles[1] ? 4 : 2);
  return [...new Set(quartiles.map((value) => numberText(value, digits)))].join(" to ");
}

// The levels with which every one of several trials failed, each as {name, level, failures}.
function alwaysFailingLevels(sweep, outcomes) {
  const isFailure = ({ trial }) => trial.state === "failed";
  if (outcomes.every(isFailure)) return [];
  return sweep.parameters
    .filter(({ levels }) => levels)
    .flatMap(({ name }) => {
      const having = outcomes.filter(({ trial }) => trial.parameters.has(name));
      return [...Map.groupBy(having, ({ trial }) => exactText(trial.parameters.get(name)))]
        .filter(([, some]) => some.length > 1 && some.every(isFailure))
        .map(([level, failures]) => ({ name, level, failures }));
    });
}

// Failures that another parameter accounts for say nothing of this one, and would hide its effect.
function outcomesRelevantTo({ name }, outcomes, failing) {
  const failuresOf = (levels) => new Set(levels.flatMap(({ failures }) => failures));
  const [explained, own] = [failing, failing.filter((level) => level.name === name)].map(
    failuresOf,
  );
  return outcomes.filter((outcome) => own.has(outcome) || !explained.has(outcome));
}

export function importanceSummary(sweep, outcomes) {
  const failing = alwaysFailingLevels(sweep, outcomes);
  const row = (each) => [each.name, `${shortened(each.level, 32)} (all ${each.failures.length})`];
  const failures = failing.length > 0 && [h("h3", {}, "Always failed"), pairs(failing.map(row))];
  if (outcomes.length < FEWEST_FOR_IMPORTANCE || sweep.parameters.length === 0) {
    const needs = `This needs parameters that vary, and ${FEWEST_FOR_IMPORTANCE} configurations tried.`;
    return [nothing(needs), failures];
  }
  const shareOf = (each) => importance(each, outcomesRelevantTo(each, outcomes, failing));
  const shares = sweep.parameters.map((each) => [each.name, shareOf(each)]);
  shares.sort((a, b) => b[1] - a[1]);
  const fifth = leadingFifth(outcomes);
  return [
    bars(shares.map(([name, share]) => [name, share, `${Math.round(100 * share)}%`])),
    muted("How much of the order of the trials each parameter explains by itself, beyond chance."),
    h("h3", {}, "Typical of the leading fifth"),
    pairs(sweep.parameters.map((each) => [each.name, favouredValues(each, fifth)])),
    failures,
  ];
}
