// The first view: progress, learning curves, the best trial, and the best value over time.

import { filtered, link, trialLink } from "../address.js";
import { axis, fittedAxis, offScaleNote, timeScale, usualRange } from "../charts/axes.js";
import { Chart } from "../charts/chart.js";
import { learningCurves, reportText } from "../charts/curves.js";
import { colour, pointsTrace } from "../charts/traces.js";
import { isCurrent } from "../connection.js";
import { WeightsOffer } from "../downloads.js";
import { bars, card, dot, fill, h, meter, muted, nothing, pairs } from "../elements.js";
import { settingsButton } from "../steering.js";
import { contendersOf, runTimeOf } from "../sweep.js";
import { capitalised, countText, durationText, sentence } from "../text.js";
import { digitsToTellApart, numberText } from "../values.js";
import { adviceSummary, changesSummary } from "./advice.js";
import { repeatsSummary } from "./repeats.js";

const QUIET_SECONDS = 15;

function stateLink(state, count) {
  const text = dot(state, `${countText(count)} ${state}`);
  return link({ view: "trials", ...filtered(`state=${state}`) }, text);
}

function progressSummary({ sweep, where, best }) {
  const { status, metric } = sweep;
  const tile = (name, ...value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const isRunning = status.state === "running" && isCurrent();
  const left = status.seconds_left === null ? "–" : durationText(status.seconds_left);
  const states = Object.entries(status.states).filter(([, count]) => count > 0);
  const jobs = status.jobs.filter((job) => job.reason);
  const deviation = best?.trial.contender.deviations.get(metric);
  const quiet = status.now - status.updated;
  const tiles = [
    tile(
      `Best ${sweep.rankedName()}${where ? " that matches" : ""}`,
      h("span", { class: "highlight" }, best ? numberText(best.value) : "–"),
      deviation !== undefined && muted(`± ${numberText(deviation, 2)}`),
    ),
    tile(
      status.repeats > 1 ? "Configurations" : "Trials",
      countText(status.configurations),
      status.configurations <= status.trials && muted(`of ${countText(status.trials)}`),
    ),
    tile(`${capitalised(sweep.unit)}s trained`, countText(status.steps ?? status.epochs)),
    tile(
      "Run time",
      durationText(runTimeOf(status)),
      status.runs.length > 1 && muted(`in ${status.runs.length} runs`),
    ),
    isRunning && tile("Time left", left),
    tile("Done", `${Math.floor(100 * status.done)}%`),
  ];
  const facts = [
    states.map(([state, count]) => stateLink(state, count)),
    jobs.slice(0, 3).map((job) => h("span", {}, `job ${job.id}: ${job.state} (${job.reason})`)),
    isRunning && quiet > QUIET_SECONDS && h("span", {}, `nothing new for ${durationText(quiet)}`),
    status.note && h("span", {}, status.note),
  ];
  return [
    h("dl", { class: "tiles" }, tiles),
    meter(status.done, "Progress"),
    h("div", { class: "row" }, h("p", { class: "legend" }, facts), settingsButton(sweep)),
  ];
}

function parameterPairs(sweep, trial) {
  const own = sweep.parameters.filter(({ name }) => trial.parameters.has(name));
  const digits = Math.max(4, ...own.map((parameter) => parameter.digits));
  const entries = own.map(({ name }) => [name, trial.parameters.get(name)]);
  return own.length > 0 && [h("h3", {}, "Parameters"), pairs(entries, digits)];
}

function leadText(sweep, value, baseline) {
  const lead = sweep.loss(baseline) - sweep.loss(value);
  if (lead === 0) return "level with it";
  const share = baseline === 0 ? "" : ` (${numberText(100 * Math.abs(lead / baseline), 3)}%)`;
  return `${lead > 0 ? "ahead" : "behind"} by ${numberText(Math.abs(lead), 3)}${share}`;
}

function baselineSummary(sweep, best) {
  const { value, is_whole: isWhole } = sweep.status.baseline;
  const { id } = sweep.baseline;
  let facts = " has no result.";
  if (sweep.isBaseline(best.trial)) {
    facts = " is the baseline itself.";
  } else if (value !== null) {
    const reached = numberText(value, digitsToTellApart([value, best.value]));
    facts = `${isWhole ? "" : ", not fully trained,"} has ${sweep.rankedName()} ${reached}. This trial is ${leadText(sweep, best.value, value)}.`;
  }
  return [
    h("h3", {}, "Baseline"),
    h("p", { class: "baseline" }, trialLink(id, `Trial ${id}`), facts),
  ];
}

function bestSummary({ sweep, where, best, leaders }) {
  if (!best) {
    const usual = `No trial ${where ? "that matches " : ""}has a result.`;
    return nothing(sentence(leaders.why ?? usual));
  }
  const { trial, epoch, metrics } = best;
  return [
    h("p", {}, trialLink(trial.id, `Trial ${trial.id}`), ` at ${sweep.place(epoch, trial)}`),
    sweep.status.repeats > 1 && repeatsSummary(sweep, trial),
    h("h3", {}, sweep.status.repeats > 1 ? "Metrics of this repeat" : "Metrics"),
    pairs(metrics),
    sweep.baseline && baselineSummary(sweep, best),
    parameterPairs(sweep, trial),
  ];
}

// The moments at which a value became known: every report, or where more than the value decides,
// each settled result.
function valueMoments({ sweep, trials }) {
  const moment = (report, value) => ({ ...report, value });
  if (!sweep.hasRules) {
    return trials.flatMap((t) => t.reports.map((r) => moment(r, r.metrics.get(sweep.metric))));
  }
  const resultReport = (trial) => trial.reports.find(({ epoch }) => epoch === trial.bestEpoch);
  return contendersOf(trials)
    .filter((contender) => contender.isSettled)
    .map((contender) => {
      const reports = contender.trials.map(resultReport);
      return moment(
        { ...reports[0], time: Math.max(...reports.map((r) => r.time)) },
        contender.value,
      );
    });
}

function drawBestOverTime(chart, scene) {
  const { sweep } = scene;
  const time = timeScale(sweep, chart);
  const moments = valueMoments(scene).filter(({ value }) => Number.isFinite(value));
  moments.sort((a, b) => a.time - b.time);
  const records = [];
  for (const moment of moments) {
    if (sweep.loss(moment.value) < sweep.loss(records.at(-1)?.value)) records.push(moment);
  }
  const stride = Math.ceil(moments.length / 1000);
  const others = moments.filter((_, index) => index % stride === 0);
  const byTrial = Map.groupBy([...new Set([...others, ...records])], (moment) => moment.id);
  const groups = [...byTrial.values()].map((some) => some.map(({ value }) => value));
  const range = usualRange(groups, sweep.status.mode);
  const scale = fittedAxis(sweep.metric, range, { ticks: 5 });
  const point = (moment) => ({
    x: time.at(moment.time),
    y: scale.pinned(moment.value),
    symbol: scale.symbol(moment.value),
    id: moment.id,
    text: reportText(sweep, moment, moment.value),
  });
  const until = records.slice(-1).map((moment) => ({ ...moment, time: sweep.status.now }));
  const line = { color: colour("best"), width: 2.5, shape: "hv" };
  fill(chart.legend, offScaleNote(range.off));
  return chart.draw(
    [
      pointsTrace(others.map(point), { size: 5 }),
      pointsTrace([...records, ...until].map(point), { mode: "lines", line }),
    ],
    {
      xaxis: axis(time.title, { showgrid: false, rangemode: "nonnegative" }),
      yaxis: scale.axis,
      ...time.marks,
    },
  );
}

function milestoneBars(sweep) {
  const { rungs } = sweep.status;
  const most = Math.max(1, ...rungs.map(({ results }) => results));
  return bars(
    rungs.map(({ epoch, results }) => [sweep.place(epoch), results / most, countText(results)]),
  );
}

function leaderboard({ sweep, leaders: { results } }) {
  const digits = digitsToTellApart(results.map(({ value }) => value));
  const rows = results.map(({ trial, value }) => [
    h(
      "dt",
      {},
      trialLink(trial.id, `Trial ${trial.id}`),
      " ",
      muted(sweep.shortfall(trial.contender, results[0].trial.contender)),
    ),
    h("dd", { class: "number" }, numberText(value, digits)),
  ]);
  const title = `Leaders by ${sweep.rankedName()}`;
  return rows.length > 0 && [h("h3", {}, title), h("dl", { class: "pairs" }, rows)];
}

export function overviewView() {
  const progress = h("section", { class: "card progress" });
  const [summary, leading] = [h("div", { id: "best" }), h("div", {})];
  const [bestTitle, milestones] = [h("span", {}), h("span", {})];
  const [curves, offer] = [learningCurves(), new WeightsOffer()];
  const history = new Chart("Best value over time", 236);
  const [advice, changes] = [h("div", { id: "advice" }), h("div", { id: "changes" })];
  const [adviceCard, changesCard] = [card("Advice", [], advice), card("Changes", [], changes)];
  const cards = [
    curves.element,
    card(bestTitle, [], summary, offer.element),
    card("Best value over time", [], history.parts),
    card(milestones, muted("trials that reached each"), leading),
  ];
  return {
    elements: [progress, adviceCard, h("div", { class: "split" }, cards), changesCard],
    async update(scene) {
      const { sweep, where, leaders } = scene;
      fill(progress, progressSummary(scene));
      adviceCard.hidden = sweep.status.advice.length === 0;
      changesCard.hidden = sweep.status.changes.length === 0;
      fill(advice, adviceSummary(sweep));
      fill(changes, changesSummary(sweep));
      fill(bestTitle, where ? "Best trial that matches" : "Best trial");
      fill(summary, bestSummary(scene));
      offer.show(sweep, { where }, leaders);
      fill(milestones, `${capitalised(sweep.status.milestone)}s`);
      fill(leading, milestoneBars(sweep), leaderboard(scene));
      await curves.update(scene);
      await drawBestOverTime(history, scene);
    },
  };
}
