// Which parameters matter, and which of their values do well or fail.

import { ascending } from "../charts/axes.js";
import { clearEffects } from "../effects.js";
import { bars, h, muted, nothing, pairs } from "../elements.js";
import { hasOutcome } from "../sweep.js";
import { counted, shortened, shortenedApart } from "../text.js";
import { digitsFor, exactText, numberText } from "../values.js";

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

// Those that are level share the middle of their ranks.
function ranksOf(outcomes) {
  const ranks = [];
  for (let first = 0, end = 0; first < outcomes.length; first = end) {
    while (end < outcomes.length && outcomes[end].tie === outcomes[first].tie) end++;
    while (ranks.length < end) ranks.push((first + end) / 2);
  }
  return ranks;
}

function effectsAmong(sweep, outcomes) {
  const column = ({ name }) => [name, outcomes.map(({ trial }) => trial.parameters.get(name))];
  return clearEffects(sweep.parameters.map(column), ranksOf(outcomes));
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

// Failures that one parameter accounts for say nothing of the others, and would hide their effects.
// So each of the `failing` is judged with its own failures, and the rest with none.
function sharesOf(sweep, outcomes, failing) {
  const failuresOf = (levels) => new Set(levels.flatMap(({ failures }) => failures));
  const explained = failuresOf(failing);
  const effectsWith = (own) =>
    effectsAmong(
      sweep,
      outcomes.filter((outcome) => own.has(outcome) || !explained.has(outcome)),
    );
  const shares = effectsWith(new Set());
  for (const [name, levels] of Map.groupBy(failing, (level) => level.name)) {
    const share = effectsWith(failuresOf(levels)).get(name);
    if (share) shares.set(name, share);
  }
  return shares;
}

export function importanceSummary(sweep, outcomes) {
  if (sweep.parameters.length === 0) return nothing("No parameter varies.");
  const failing = alwaysFailingLevels(sweep, outcomes);
  const row = (each) => [each.name, `${shortened(each.level, 32)} (all ${each.failures.length})`];
  const failures = failing.length > 0 && [h("h3", {}, "Always failed"), pairs(failing.map(row))];
  const shares = sharesOf(sweep, outcomes, failing);
  const sample = counted(outcomes.length, "configuration");
  if (shares.size === 0)
    return [nothing(`No effect can be told from chance in ${sample}.`), failures];
  const clear = sweep.parameters.filter(({ name }) => shares.has(name));
  clear.sort((a, b) => shares.get(b.name) - shares.get(a.name));
  const others = sweep.parameters
    .map(({ name }) => name)
    .filter((name) => !shares.has(name) && !failing.some((level) => level.name === name));
  const bar = ({ name }) => [name, shares.get(name), `${Math.round(100 * shares.get(name))}%`];
  const fifth = leadingFifth(outcomes);
  return [
    bars(clear.map(bar)),
    muted(`How much of the order of ${sample} each explains, beyond chance and the clearer ones.`),
    others.length > 0 && [
      h("h3", {}, "No clear effect of their own so far"),
      h("p", {}, others.join(", ")),
    ],
    h("h3", {}, "Typical of the leading fifth"),
    pairs(clear.map((each) => [each.name, favouredValues(each, fifth)])),
    failures,
  ];
}
