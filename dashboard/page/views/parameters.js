// How the parameters bear on the result: parallel coordinates, importance, and a plot for each.

import {
  axis,
  fittedAxis,
  label,
  offScaleNote,
  parameterAxis,
  usualRange,
} from "../charts/axes.js";
import { Multiples } from "../charts/chart.js";
import { ParallelCoordinates } from "../charts/parallel.js";
import {
  errorBars,
  excludedNote,
  MOST_LINES,
  MOST_POINTS,
  pointsTrace,
  thinned,
  thinnedNote,
} from "../charts/traces.js";
import { card, dot, fill, h, muted } from "../elements.js";
import { failedOrDiverged, hasOutcome } from "../sweep.js";
import { meanText, valueText } from "../values.js";
import { importanceSummary, leadingFifth, outcomesOf } from "./importance.js";

const CHART_HEIGHT = 230;

// In the order in which they are drawn. The names are those of colours.
const OUTCOME_KINDS = {
  line: "filtered out",
  faint: "the rest",
  violet: "breaks a constraint",
  failed: "failed or not finite",
  accent: "leading fifth",
  green: "baseline",
  best: "best",
};

function outcomeKinds({ sweep, best }, outcomes) {
  const leading = new Set(leadingFifth(outcomes).map((trial) => trial.contender));
  return (trial) => {
    if (trial === best?.trial) return "best";
    if (sweep.isBaseline(trial)) return "green";
    if (failedOrDiverged(trial)) return "failed";
    if (sweep.breaksConstraints(trial)) return "violet";
    return leading.has(trial.contender) ? "accent" : "faint";
  };
}

function inDrawingOrder(items) {
  const kinds = Map.groupBy(items, (item) => item.kind);
  return Object.keys(OUTCOME_KINDS).flatMap((kind) => kinds.get(kind) ?? []);
}

function drawParallel(parallel, scene, kindOf) {
  const [tried, matching] = [scene.trials.filter(hasOutcome), new Set(scene.trials)];
  const shown = thinned(tried, MOST_LINES);
  const others = scene.sweep.ranked.filter(
    (trial) => hasOutcome(trial) && !trial.excluded && !matching.has(trial),
  );
  const lines = inDrawingOrder([
    ...shown.map((trial) => ({ trial, kind: kindOf(trial) })),
    ...thinned(others, MOST_LINES / 3).map((trial) => ({ trial, kind: "line" })),
  ]);
  const kinds = [...new Set(lines.map(({ kind }) => kind))].reverse();
  fill(
    parallel.legend,
    tried.length === 0 && h("span", {}, "No trial has a result to show."),
    kinds.map((kind) => dot(kind, OUTCOME_KINDS[kind])),
    thinnedNote(shown, tried),
    excludedNote(scene),
  );
  parallel.draw(scene, lines);
}

// Trials without a finite value are crosses in a band of their own, above the rest.
function drawAgainstMetric(chart, sweep, parameter, outcomes, kindOf) {
  const { name, log, levels, digits, place } = parameter;
  const having = outcomes.map(({ trial }) => trial).filter((trial) => trial.parameters.has(name));
  const read = (trial) => trial.contender?.value ?? trial.value;
  const groups = Map.groupBy(having, (trial) => Number.isFinite(read(trial)));
  const [valued, lost] = [true, false].map((key) => thinned(groups.get(key) ?? [], MOST_POINTS));
  const isSmallInteger = (value) => Number.isInteger(value) && Math.abs(value) <= 10;
  const steps = !levels && !log && having.every((t) => isSmallInteger(t.parameters.get(name)));
  const range = usualRange(valued.map(read), sweep.status.mode);
  const domain = [0, lost.length > 0 ? 0.88 : 1];
  const scale = fittedAxis(sweep.rankedName(), range, { ticks: 5, domain });
  const point = (trial) => {
    const [value, kind] = [trial.parameters.get(name), kindOf(trial)];
    // Trials that share a level are spread sideways, each always by the same amount.
    const spread = levels || steps ? (((trial.id * 0.618034) % 1) - 0.5) * 0.4 : 0;
    const deviation = trial.contender?.deviations.get(sweep.metric);
    const outcome = read(trial) === undefined ? trial.state : meanText(read(trial), deviation);
    return {
      x: place(value) + spread,
      y: scale.pinned(read(trial)),
      symbol: scale.symbol(read(trial)),
      size: kind === "best" ? 11 : having.length > 200 ? 4 : 7,
      id: trial.id,
      text: `<b>Trial ${trial.id}</b><br>${label(valueText(value, digits))} → ${outcome}`,
      kind,
      deviation,
    };
  };
  const points = inDrawingOrder(valued.map(point));
  const crosses = lost.map((trial) => ({ ...point(trial), y: 0, symbol: "x" }));
  const spreads = sweep.status.repeats > 1 && {
    error_y: errorBars(points.map((p) => p.deviation)),
  };
  const across = { ticks: 4, showgrid: false, dtick: steps ? 1 : undefined };
  const band = {
    domain: [0.92, 1],
    range: [-1, 1],
    tickvals: [0],
    ticktext: ["no value"],
    fixedrange: true,
  };
  const xs = [...points, ...crosses].map(({ x }) => x);
  fill(chart.legend, offScaleNote(range.off));
  // Long labels lean, and take their room from the plot.
  chart.height = CHART_HEIGHT + (levels?.some((level) => level.length > 10) ? 70 : 0);
  return chart.draw([pointsTrace(points, { ...spreads }), pointsTrace(crosses, { yaxis: "y2" })], {
    xaxis: parameterAxis(parameter, xs, across),
    yaxis: scale.axis,
    yaxis2: axis("", { ...band, visible: lost.length > 0 }),
  });
}

export function parametersView() {
  const parallel = new ParallelCoordinates();
  const [shares, multiples] = [h("div", { id: "importance" }), new Multiples(CHART_HEIGHT)];
  const cards = [
    card("Parallel coordinates", muted("Drag along an axis to filter"), parallel.parts),
    card("What matters most", [], shares),
  ];
  return {
    elements: [h("div", { class: "split" }, cards), multiples.element],
    update(scene) {
      const { sweep } = scene;
      const outcomes = outcomesOf(sweep, scene.trials);
      const kindOf = outcomeKinds(scene, outcomes);
      fill(shares, importanceSummary(sweep, outcomes));
      drawParallel(parallel, scene, kindOf);
      return multiples.show(
        sweep.parameters.map((parameter) => ({
          title: parameter.name,
          description: `${sweep.metric} against ${parameter.name}`,
          draw: (chart) => drawAgainstMetric(chart, sweep, parameter, outcomes, kindOf),
        })),
      );
    },
  };
}
