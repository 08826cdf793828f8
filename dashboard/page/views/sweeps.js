// A folder of sweeps: a list, and charts that compare those that are ticked. Only the user knows
// which can be compared, since sweeps of different data often have a metric of the same name.

import { amend, link, onlyThese, route } from "../address.js";
import {
  fittedAxis,
  label,
  offScaleNote,
  usualRange,
  valueAxis,
  wantsLog,
} from "../charts/axes.js";
import { Multiples } from "../charts/chart.js";
import { colour, pointsTrace, SERIES_COLOURS, seriesKind } from "../charts/traces.js";
import {
  card,
  checkbox,
  dot,
  errorText,
  fill,
  h,
  muted,
  nothing,
  stateBadge,
  wrapping,
} from "../elements.js";
import { lossOf, runTimeOf } from "../sweep.js";
import { sortedRows, table } from "../tables.js";
import { counted, countText, dateText, durationText } from "../text.js";
import { digitsToTellApart, extent, numberText } from "../values.js";

const SWEEP_DASHES = ["solid", "dash", "dot"];

const goalOf = ({ metric, mode }) => `${mode === "min" ? "Lowest" : "Highest"} ${metric} so far`;
const sweepLoss = ({ best, mode }) => lossOf(best, mode);

// A path may hold any character but this pair.
const BETWEEN_PATHS = "//";
const isTicked = ({ path }) => (route().ticked ?? "").split(BETWEEN_PATHS).includes(path);

function tickBox(name, some, all) {
  const attributes = { checked: some.every(isTicked), "aria-label": name, "data-key": name };
  return checkbox(attributes, (on) => {
    const ticked = all.filter((sweep) => (some.includes(sweep) ? on : isTicked(sweep)));
    amend({ ticked: ticked.map(({ path }) => path).join(BETWEEN_PATHS) });
  });
}

// Of each group of sweeps with the same metric, those with the best result.
function winnersAmong(sweeps) {
  const groups = Map.groupBy(
    sweeps.filter((sweep) => sweep.best != null),
    goalOf,
  );
  const winners = [...groups.values()]
    .filter((rivals) => rivals.length > 1)
    .flatMap((rivals) => {
      const [least] = extent(rivals.map(sweepLoss));
      return rivals.filter((sweep) => sweepLoss(sweep) === least);
    });
  return new Set(winners);
}

function sweepsTable(sweeps) {
  const winners = winnersAmong(sweeps.filter(isTicked));
  const digits = digitsToTellApart(sweeps.map((sweep) => sweep.best));
  const open = ({ path }, text, more) =>
    link(onlyThese({ sweep: path, ...more }), text, { "data-key": path });
  const column = (title, read, cell, more) => ({
    key: title,
    title,
    number: true,
    read: (sweep) => (sweep.error ? undefined : read(sweep)),
    cell: (sweep) => !sweep.error && cell(sweep),
    ...more,
  });
  const best = (sweep) => [
    winners.has(sweep) &&
      h("span", { class: "highlight", title: `The best ${sweep.metric} of those ticked` }, "★ "),
    h("b", {}, sweep.best === null ? "–" : numberText(sweep.best, digits)),
  ];
  const failures = (sweep) => {
    const text = countText(sweep.states.failed);
    return sweep.states.failed
      ? open(sweep, text, { view: "trials", where: "state=failed" })
      : text;
  };
  const trials = (s) =>
    countText(s.configurations) +
    (s.configurations <= s.trials ? ` of ${countText(s.trials)}` : "");
  const trained = (s) => (s.report_every ? counted(s.steps, "step") : counted(s.epochs, "epoch"));
  const name = (s) =>
    s.error
      ? wrapping(s.path)
      : [tickBox(`Compare ${s.path}`, [s], sweeps), wrapping(open(s, s.path))];
  const metric = (s) => `${s.metric} (${s.mode})`;
  const flag = (trials, text) => trials.length > 0 && [" ", h("span", { class: "flag" }, text)];
  const state = (s) =>
    errorText(s.error) || [
      stateBadge(s.state),
      flag(s.slow, "slow trial"),
      flag(s.damaged, "damaged checkpoint"),
    ];
  const updated = (s) => s.updated > 0 && dateText(s.updated);
  const columns = [
    { key: "sweep", title: "sweep", read: (s) => s.path, cell: name },
    column("best", (s) => s.best, best, { isMoreBetter: sweeps.every((s) => s.mode !== "min") }),
    column("metric", (s) => s.metric, metric, { number: false }),
    { key: "state", title: "state", read: (s) => s.state, cell: state },
    column("trials", (s) => s.configurations, trials),
    column("failed", (s) => s.states.failed, failures),
    column("trained", (s) => s.steps ?? s.epochs, trained),
    column("run time", runTimeOf, (s) => durationText(runTimeOf(s))),
    column("updated", (s) => s.updated, updated, { isMoreBetter: true }),
  ];
  if (sweeps.length === 0) return nothing("This folder holds no sweep any more.");
  const marks = { classOf: (s) => winners.has(s) && "winner", keyOf: (s) => s.path };
  return table(columns, sortedRows(columns, sweeps, "sweep"), marks);
}

function drawComparison(chart, sweeps) {
  const inSteps = sweeps.filter((sweep) => sweep.report_every).length;
  const unit = inSteps === 0 ? "epoch" : inSteps === sweeps.length ? "step" : "report";
  const lengthOf = (sweep) => (unit === "step" ? sweep.steps : sweep.epochs);
  const [winner] = winnersAmong(sweeps);
  const kindOf = (index) => (sweeps[index] === winner ? "best" : seriesKind(index));
  const dashOf = (index) =>
    SWEEP_DASHES[Math.floor(index / SERIES_COLOURS.length) % SWEEP_DASHES.length];
  const traces = sweeps.map((sweep, index) => {
    const { path, best } = sweep;
    const improvements = sweep.improvements.map(([reports, trained, value]) => [
      unit === "report" ? reports : trained,
      value,
    ]);
    const points = [...improvements, [lengthOf(sweep), best]].map(([x, y], at) => {
      const text = `<b>${label(path, 60)}</b><br>${numberText(y)} after ${counted(x, unit)}`;
      return { x, y, text, size: at === improvements.length ? 8 : 0 };
    });
    const line = { color: colour(kindOf(index)), dash: dashOf(index), width: 2.5, shape: "hv" };
    return pointsTrace(points, { kind: kindOf(index), opacity: 1, mode: "lines+markers", line });
  });
  const lengths = sweeps.map(lengthOf);
  const { metric, mode } = sweeps[0];
  const values = traces.flatMap((trace) => trace.y);
  const range = usualRange(values, mode);
  const entry = ({ path }, i) =>
    dot(kindOf(i), path + { solid: "", dash: " (dashed)", dot: " (dotted)" }[dashOf(i)]);
  fill(chart.legend, sweeps.map(entry), offScaleNote(range.off));
  return chart.draw(traces, {
    xaxis: valueAxis(unit === "report" ? "reports" : `${unit}s trained`, [1, ...lengths], {
      log: wantsLog(lengths),
      rangemode: "tozero",
      showgrid: false,
    }),
    yaxis: fittedAxis(metric, range).axis,
  });
}

export function sweepsView() {
  const [list, controls] = [h("div", {}), h("div", { class: "controls" })];
  const comparisons = new Multiples(340, "stack");
  return {
    elements: [card("Sweeps", controls, list), comparisons.element],
    update(sweeps) {
      const intact = sweeps.filter((sweep) => !sweep.error);
      const all = h("label", {}, tickBox("Compare all", intact, intact), " all");
      fill(controls, intact.length > 1 && [muted("Tick sweeps to compare them"), all]);
      fill(list, sweepsTable(sweeps));
      const chosen = intact.filter((sweep) => isTicked(sweep) && sweep.best !== null);
      return comparisons.show(
        [...Map.groupBy(chosen, goalOf)].map(([title, some]) => ({
          title,
          draw: (chart) => drawComparison(chart, some),
        })),
      );
    },
  };
}
