// The best results and the Pareto front, under the filter.
//
// The server answers with the code of `rung best`. A report holds its answers for the whole sweep,
// so under a filter they are worked out here. The same goes for when the server is unreachable.

import { askIfAble, embedded } from "./connection.js";
import { metricsFrom } from "./sweep.js";

const MOST_LEADERS = 4;

// A result is {trial, epoch, metrics, ranked, value}. Its `metrics` were measured on that epoch's
// weights; `ranked` are those that it ranks by, which with repeats are means.
function resultOf(sweep, trial, epoch = trial.bestEpoch, metrics = trial.metrics) {
  const ranked = sweep.status.repeats ? trial.contender.metrics : metrics;
  return { trial, epoch, metrics, ranked, value: ranked.get(sweep.metric) };
}

// A running sweep may name a result that is newer than its history here. The next update has it.
function resultsFrom(sweep, answer) {
  return answer.results
    .filter(({ trial }) => sweep.trials[trial]?.contender)
    .map((each) =>
      resultOf(sweep, sweep.trials[each.trial], each.epoch, metricsFrom(each.metrics)),
    );
}

// One result for each contender among `trials`, best first, without weights known to be damaged.
function resultsAmong({ sweep, trials }, answers) {
  const checked = answers.flatMap((answer) => resultsFrom(sweep, answer));
  const known = new Map(checked.map((result) => [result.trial, result]));
  const damaged = new Set(answers.flatMap((answer) => answer.damaged));
  const usable = trials.filter((t) => t.contender && (known.has(t) || !damaged.has(t.id)));
  const results = [...Map.groupBy(usable, (trial) => trial.contender).values()].map(
    (some) => known.get(some.find((trial) => known.has(trial))) ?? resultOf(sweep, some[0]),
  );
  return results.sort(
    (a, b) =>
      b.trial.contender.maturity - a.trial.contender.maturity ||
      sweep.loss(a.value) - sweep.loss(b.value) ||
      a.trial.contender.place - b.trial.contender.place,
  );
}

function nonDominated(sweep, results) {
  const { objectives } = sweep.status;
  const rivals = results
    .filter(({ trial }) => trial.contender.maturity === results[0].trial.contender.maturity)
    .map((result) => ({
      result,
      losses: objectives.map(({ metric }) => sweep.loss(result.ranked.get(metric), metric)),
    }));
  const dominates = (a, b) =>
    a.losses.every((loss, i) => loss <= b.losses[i]) &&
    a.losses.some((loss, i) => loss < b.losses[i]);
  const front = rivals.filter((each) => !rivals.some((other) => dominates(other, each)));
  return front.map(({ result }) => result);
}

// `question` is "leaders" or "front". Gives {results, notes, damaged, why, offer}.
export async function askForResults(question, scene) {
  const { sweep, where } = scene;
  const query = { sweep: sweep.path, where };
  const answer = !(embedded && where) && (await askIfAble(question, query));
  const most = question === "leaders" ? MOST_LEADERS : Infinity;
  if (answer) return { ...answer, results: resultsFrom(sweep, answer).slice(0, most) };
  const about = embedded?.about[sweep.path];
  const all = resultsAmong(scene, about ? [about.leaders, about.front] : []);
  const results = question === "leaders" ? all.slice(0, most) : nonDominated(sweep, all);
  const own = about?.trial[results[0]?.trial.id]?.result;
  const { notes = [], damaged = [] } = about?.[question] ?? {};
  return { results, notes, damaged, offer: own?.offer };
}
