// Learning curves: of a whole sweep, and of a few chosen trials.

import { amend, route } from "../address.js";
import { card, checkbox, dot, fill, h, menu } from "../elements.js";
import { extent, numberText } from "../values.js";
import { axis, fittedAxis, marksAt, offScaleNote, usualRange } from "./axes.js";
import { Chart } from "./chart.js";
import {
  COLOURED_STATES,
  colour,
  excludedNote,
  linesTrace,
  stateKind,
  thinned,
  thinnedNote,
} from "./traces.js";

const MOST_CURVES = 400;
const MOST_CURVE_POINTS = 40000;
const MOST_DOTS = 1500;

export const chosenMetric = (sweep) =>
  sweep.metrics.includes(route().metric) ? route().metric : sweep.metric;
export const metricMenu = (sweep) =>
  menu("Metric", sweep.metrics, chosenMetric(sweep), (metric) => amend({ metric, log: "" }));

export const reportText = (sweep, report, value) =>
  `<b>Trial ${report.id}</b>, ${sweep.place(report.epoch, report)}<br>${numberText(value)}`;

function reportPoints(sweep, reports, metric) {
  return reports
    .filter(({ metrics }) => metrics.has(metric))
    .map((report) => {
      const [{ id, epoch }, value] = [report, report.metrics.get(metric)];
      return [sweep.reached(epoch, report), value, reportText(sweep, report, value), id];
    });
}

// A child's curve branches off its parent's.
function curvePoints(sweep, trial, metric) {
  const fork = trial.parent?.reports.filter(({ epoch }) => epoch === trial.bornAt) ?? [];
  return reportPoints(sweep, [...fork, ...trial.reports], metric);
}

// From the first epoch on, through all its ancestors.
function lineagePoints(sweep, trial, metric) {
  const stretch = ({ trial, to }) => trial.reports.filter(({ epoch }) => epoch <= to);
  return reportPoints(sweep, sweep.lineage(trial, Infinity).flatMap(stretch), metric);
}

const valuesOf = (points) => points.map(([, value]) => value);

// As far as any of the curves goes. That may be a small part of what the sweep allows.
function lastOf(sweep, curves) {
  return Math.max(sweep.reached(1), extent(curves.flat().map(([x]) => x))[1]);
}

function epochAxis(sweep, last) {
  const margin = Math.max(0.2, last / 40);
  const first = sweep.unit === "step" ? 0 : 1;
  return axis(sweep.unit, {
    showgrid: false,
    range: [first - margin, last + margin],
    dtick: last <= 10 ? 1 : undefined,
  });
}

function milestoneMarks(sweep, chart, last) {
  const { rungs, milestone } = sweep.status;
  const places = rungs.length > 1 ? rungs.map((rung) => sweep.reached(rung.epoch)) : [];
  const caption = (index) => (milestone === "rung" ? `rung ${index + 1}` : "");
  return marksAt(
    places.filter((place) => place <= last),
    caption,
    chart.captionRoom(last),
  );
}

function curvesToDraw(trials) {
  const sample = thinned(trials, MOST_CURVES);
  const length = sample.reduce((sum, trial) => sum + trial.reports.length, 1) / sample.length;
  const affordable = thinned(sample, Math.max(12, Math.floor(MOST_CURVE_POINTS / length)));
  return [...new Set([...affordable, ...trials.filter((trial) => trial.state === "running")])];
}

export function learningCurves() {
  const chart = new Chart("Learning curves", 380);
  const controls = h("div", { class: "controls" });

  function update(scene) {
    const { sweep, trials, best } = scene;
    const metric = chosenMetric(sweep);
    const shown = curvesToDraw(trials);
    const curves = new Map(shown.map((trial) => [trial, curvePoints(sweep, trial, metric)]));
    const points = (trial) => curves.get(trial);
    const bestPoints = best ? lineagePoints(sweep, best.trial, metric) : [];
    // The baseline is what the others are measured against, so no filter takes it away.
    const baseline = sweep.baseline !== best?.trial && sweep.baseline;
    const baselinePoints = baseline ? curvePoints(sweep, baseline, metric) : [];
    const groups = [...curves.values(), baselinePoints].map(valuesOf);
    const last = lastOf(sweep, [...curves.values(), baselinePoints]);
    const keep = [bestPoints[0]?.[1], best?.metrics.get(metric)];
    const range = usualRange(groups, sweep.modeOf(metric), keep);
    const scale = fittedAxis(metric, range, { log: { on: true, off: false }[route().log] });

    const isRepeatOfBest = (trial) => best && trial.contender === best.trial.contender;
    const kindOf = (trial) => (isRepeatOfBest(trial) ? "best" : stateKind(trial));
    const others = shown.filter((trial) => trial !== best?.trial && trial !== baseline);
    const kinds = Map.groupBy(others, kindOf);
    // Dots are slow to draw. Where there would be many, only the end of each curve gets one.
    const dotted = range.usual.length <= MOST_DOTS ? points : (trial) => points(trial).slice(-1);
    const traces = ["faint", "failed", "completed", "running", "best"].flatMap((kind) => {
      const [members, color] = [kinds.get(kind) ?? [], colour(kind)];
      return [
        linesTrace(members, points, { color, width: 1.4, opacity: 0.85 }),
        linesTrace(members, dotted, { color, width: 0, dots: 4.5 }),
      ];
    });
    const dashed = {
      color: colour("green"),
      width: 2.5,
      dash: "dash",
      dots: baselinePoints.length > 60 ? 0 : 6,
    };
    if (baseline) traces.push(linesTrace([baseline], () => baselinePoints, dashed));
    const bold = { color: colour("best"), width: 3, dots: bestPoints.length > 60 ? 0 : 7 };
    if (best) traces.push(linesTrace([best.trial], () => bestPoints, bold));

    const log = checkbox({ checked: scale.log }, (on) => amend({ log: on ? "on" : "off" }));
    fill(controls, h("label", {}, log, " log scale"), metricMenu(sweep));
    const relatives = kinds.has("best")
      ? " and its repeats"
      : best?.trial.parent
        ? " and its ancestors"
        : "";
    fill(
      chart.legend,
      best && dot("best", `best: trial ${best.trial.id}${relatives}`),
      sweep.baseline && dot(baseline ? "green" : "best", `baseline: trial ${sweep.baseline.id}`),
      COLOURED_STATES.map((kind) => kinds.has(kind) && dot(kind, kind)),
      kinds.has("faint") && dot("faint", "paused or stopped"),
      thinnedNote(shown, trials),
      excludedNote(scene),
      offScaleNote(range.off),
    );
    const axes = { xaxis: epochAxis(sweep, last), yaxis: scale.axis };
    return chart.draw(traces, { ...axes, ...milestoneMarks(sweep, chart, last) });
  }

  return { element: card("Learning curves", controls, chart.parts), update };
}

// For Multiples: a chart for each metric that the `subjects` report. A subject, like each of the
// `references` that are drawn thinly beside them, is {trial, kind, name}.
export function curvesByMetric(sweep, subjects, references = []) {
  const all = [...references, ...subjects];
  const trials = all.map(({ trial }) => trial);
  const draw = (metric) => (chart) => {
    const curves = trials.map((trial) => lineagePoints(sweep, trial, metric));
    const keep = trials.flatMap((trial, index) => [
      curves[index][0]?.[1],
      trial.bestEpoch === null ? undefined : trial.metrics.get(metric),
    ]);
    const range = usualRange(curves.flatMap(valuesOf), sweep.modeOf(metric), keep);
    const last = lastOf(sweep, curves);
    const traces = all.map(({ trial, kind }, index) => {
      const dots = curves[index].length > 60 ? 0 : 6;
      const style = index < references.length ? { width: 1.5, opacity: 0.8 } : { width: 2.5, dots };
      return linesTrace([trial], () => curves[index], { color: colour(kind), ...style });
    });
    fill(
      chart.legend,
      all.length > 1 && all.map(({ kind, name }) => dot(kind, name)),
      offScaleNote(range.off),
    );
    return chart.draw(traces, {
      xaxis: epochAxis(sweep, last),
      yaxis: fittedAxis("", range, { ticks: 5 }).axis,
      shapes: milestoneMarks(sweep, chart, last).shapes,
    });
  };
  const isReported = (name) =>
    subjects.some(({ trial }) => trial.reports.some(({ metrics }) => metrics.has(name)));
  return sweep.metrics
    .filter(isReported)
    .map((name) => ({ title: name, description: `${name} by ${sweep.unit}`, draw: draw(name) }));
}
