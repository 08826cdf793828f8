// Two objectives against each other, with the Pareto front and the constraints.

import { amend, route, trialLink } from "../address.js";
import { fittedAxis, label, offScaleNote, usualRange } from "../charts/axes.js";
import { Chart } from "../charts/chart.js";
import {
  colour,
  errorBars,
  excludedNote,
  MOST_POINTS,
  pointsTrace,
  thinned,
} from "../charts/traces.js";
import { card, dot, fill, h, menu, muted, nothing, warning } from "../elements.js";
import { metricName } from "../filter.js";
import { askForResults } from "../results.js";
import { contendersOf, ranToEnd } from "../sweep.js";
import { compareBox, parameterColumns, table } from "../tables.js";
import { sentence } from "../text.js";
import { digitsToTellApart, extent, meanText } from "../values.js";

const TRADE_OFF_KINDS = {
  faint: "beaten by another",
  paused: "not trained in full",
  failed: "damaged checkpoint",
  violet: "breaks a constraint",
  accent: "Pareto front",
  best: "best",
};

function scoredMetrics({ objectives, constraints }) {
  return [...new Set([...objectives, ...constraints].map(({ metric }) => metric))];
}

// Each is {trial, metrics, kind}: the front, the other contenders, and those that are ruled out.
function tradeOffEntries({ sweep, trials, best }, { results: front, damaged }) {
  const onFront = new Set(front.map(({ trial }) => trial.contender));
  const others = contendersOf(trials).filter((contender) => !onFront.has(contender));
  const breaking = trials.filter((trial) => sweep.breaksConstraints(trial));
  const kindOf = (trial) => (trial.contender === best?.trial.contender ? "best" : "accent");
  const whyNotOnFront = ({ isSettled, trials }) => {
    if (trials.every(({ id }) => damaged.includes(id))) return "failed";
    return isSettled && trials.every(ranToEnd) ? "faint" : "paused";
  };
  return [
    ...thinned(others, MOST_POINTS).map((c) => ({
      trial: c.trials[0],
      metrics: c.metrics,
      kind: whyNotOnFront(c),
    })),
    ...thinned(breaking, MOST_POINTS).map((trial) => ({
      trial,
      metrics: trial.metrics,
      kind: "violet",
    })),
    ...front
      .toReversed()
      .map(({ trial, ranked }) => ({ trial, metrics: ranked, kind: kindOf(trial) })),
  ];
}

// A line at each bound on the axis `letter`, and a shade over the side that breaks it.
function constraintShapes(constraints, letter, log, values) {
  const other = letter === "x" ? "y" : "x";
  const across = { [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1, layer: "below" };
  const [low, high] = extent(values);
  const [below, above] = log ? [low / 100, high * 100] : [2 * low - high - 1, 2 * high - low + 1];
  return constraints.flatMap(({ relation, bound }) => {
    const from = (far) => ({ ...across, [`${letter}0`]: bound, [`${letter}1`]: far });
    const line = {
      type: "line",
      ...from(bound),
      line: { color: colour("violet"), width: 1.5, dash: "dash" },
    };
    const shade = { type: "rect", fillcolor: colour("violet"), opacity: 0.09, line: { width: 0 } };
    const far = { "<": above, ">": below }[relation[0]];
    return far === undefined ? [line] : [line, { ...shade, ...from(far) }];
  });
}

// Its range is given, since the shades would otherwise stretch it.
function tradeOffAxis(sweep, metric, entries, letter) {
  const constraints = sweep.status.constraints.filter((each) => each.metric === metric);
  const read = ({ metrics }) => metrics.get(metric);
  const front = entries.filter(({ kind }) => kind === "accent" || kind === "best");
  const keep = [...front.map(read), ...constraints.map(({ bound }) => bound)];
  const range = usualRange([...entries.map(read), ...keep], sweep.modeOf(metric), keep);
  const better = { min: ", less is better", max: ", more is better" }[sweep.modeOf(metric)] ?? "";
  const scale = fittedAxis("", range, { across: letter === "x", isFixed: true });
  scale.axis.title.text = label(metric, 24) + better;
  return {
    ...scale,
    off: range.off,
    shapes: constraintShapes(constraints, letter, scale.log, range.usual),
  };
}

function drawTradeOffs(chart, scene, front, [xName, yName]) {
  const { sweep } = scene;
  const { objectives, constraints, repeats } = sweep.status;
  const entries = tradeOffEntries(scene, front).filter(({ metrics }) =>
    [xName, yName].every((name) => Number.isFinite(metrics.get(name))),
  );
  const [x, y] = [
    tradeOffAxis(sweep, xName, entries, "x"),
    tradeOffAxis(sweep, yName, entries, "y"),
  ];
  const points = entries.map(({ trial, metrics, kind }) => {
    const [across, up] = [metrics.get(xName), metrics.get(yName)];
    const line = (name) =>
      `${label(name)}: ${meanText(metrics.get(name), trial.contender?.deviations.get(name))}`;
    return {
      x: x.pinned(across),
      y: y.pinned(up),
      symbol: x.symbol(across) === "circle" ? y.symbol(up) : x.symbol(across),
      size: { best: 13, accent: 10 }[kind],
      id: trial.id,
      text: `<b>Trial ${trial.id}</b><br>${[...new Set([xName, yName, ...scoredMetrics(sweep.status)])].map(line).join("<br>")}`,
      kind,
    };
  });
  const spread = (name) => errorBars(entries.map((e) => e.trial.contender?.deviations.get(name)));
  const spreads = repeats > 1 && { error_x: spread(xName), error_y: spread(yName) };
  // Only in the plane of its two objectives is a front a staircase.
  const isPlane =
    objectives.length === 2 && objectives.every((o) => [xName, yName].includes(o.metric));
  const steps = points.filter(({ kind }) => isPlane && (kind === "accent" || kind === "best"));
  steps.sort((a, b) => sweep.loss(a.x, xName) - sweep.loss(b.x, xName));
  const line = { color: colour("accent"), width: 1.5, shape: "hv" };
  const kinds = [...new Set(entries.map(({ kind }) => kind))].reverse();
  fill(
    chart.legend,
    kinds.map((kind) =>
      dot(kind, kind === "best" ? `best ${sweep.metric}` : TRADE_OFF_KINDS[kind]),
    ),
    constraints.length > 0 &&
      h("span", {}, `Required: ${constraints.map((c) => c.text).join(" and ")}`),
    excludedNote(scene),
    offScaleNote(x.off + y.off),
  );
  return chart.draw(
    [
      pointsTrace(steps, { mode: "lines", line, hoverinfo: "skip" }),
      pointsTrace(points, { ...spreads }),
    ],
    { xaxis: x.axis, yaxis: y.axis, shapes: [...x.shapes, ...y.shapes] },
  );
}

function frontTable({ sweep, best, leaders }, { results, notes, why }) {
  const metricColumn = (name) => {
    const digits = digitsToTellApart(results.map(({ ranked }) => ranked.get(name)));
    return {
      title: sweep.rankedName(metricName(sweep, name)),
      number: true,
      cell: ({ trial, ranked }) =>
        meanText(ranked.get(name), trial.contender.deviations.get(name), digits),
    };
  };
  const columns = [
    { title: "trial", cell: ({ trial }) => [compareBox(trial), trialLink(trial.id)] },
    ...scoredMetrics(sweep.status).map(metricColumn),
    ...parameterColumns(sweep, (result) => result.trial),
  ];
  const none = nothing(sentence(why ?? "No trial that matches has a result."));
  const classOf = ({ trial }) => trial === best?.trial && "winner";
  return [
    notes.filter((note) => !leaders.notes.includes(note)).map(warning),
    results.length > 0
      ? table(columns, results, { classOf, keyOf: ({ trial }) => trial.id })
      : none,
  ];
}

export function tradeOffsView() {
  const chart = new Chart("Trade-offs", 420);
  const [controls, list, title] = [h("div", { class: "controls" }), h("div", {}), h("span", {})];
  return {
    elements: [card("Trade-offs", controls, chart.parts), card(title, [], list)],
    async update(scene) {
      const { sweep } = scene;
      const front = await askForResults("front", scene);
      const scored = scoredMetrics(sweep.status);
      const names = [...new Set([...scored, ...sweep.metrics])];
      const [x, y] = [
        [route().x, names[1] ?? names[0]],
        [route().y, names[0]],
      ].map(([asked, usual]) => (names.includes(asked) ? asked : usual));
      fill(
        controls,
        menu("Vertical axis", names, y, (name) => amend({ y: name })),
        muted("against"),
        menu("Horizontal axis", names, x, (name) => amend({ x: name })),
      );
      fill(
        title,
        sweep.status.objectives.length > 1 ? "The Pareto front" : "The best within the constraints",
      );
      fill(list, frontTable(scene, front));
      await drawTradeOffs(chart, scene, front, [x, y]);
    },
  };
}
