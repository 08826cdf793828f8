// Population-based training: who descends from whom, and the schedules that this amounts to.

import { trialLink } from "../address.js";
import { axis, label, namedTicks, parameterAxis } from "../charts/axes.js";
import { Chart, Multiples } from "../charts/chart.js";
import {
  COLOURED_STATES,
  colour,
  linesTrace,
  MOST_LINES,
  stateKind,
  thinned,
} from "../charts/traces.js";
import { card, dot, fill, h, nothing } from "../elements.js";
import { parameterColumns, table } from "../tables.js";
import { exactText, numberText, valueText } from "../values.js";

const MOST_NAMED_ROWS = 48;

// Those that some child has changed.
function mutatedParameters(sweep) {
  const children = sweep.trials.filter((trial) => trial.parent);
  const text = (trial, name) => exactText(trial.parameters.get(name));
  return sweep.parameters.filter(({ name }) =>
    children.some((child) => text(child, name) !== text(child.parent, name)),
  );
}

// Each trial's row. Its children follow it, the latest first, so that no lines cross.
function familyRows(trials) {
  const children = Map.groupBy(trials, (trial) => trial.parent);
  const rows = new Map();
  for (const stack = (children.get(undefined) ?? []).toReversed(); stack.length > 0; ) {
    const trial = stack.pop();
    rows.set(trial, rows.size);
    stack.push(...(children.get(trial) ?? []));
  }
  return rows;
}

// A line for each trial, at the height that `levelOf` gives it, which branches off its parent's.
// The line of the best result is drawn over them.
function familyTraces({ sweep, trials, best }, levelOf, describe) {
  const points = ({ trial, from, to }) => {
    const point = (epoch, holder) => [
      sweep.reached(epoch, holder),
      levelOf(holder),
      describe(holder),
      holder.id,
    ];
    const fork = trial.parent ? [point(from, trial.parent)] : [];
    return [...fork, point(from, trial), point(Math.max(from, to), trial)];
  };
  const whole = (trial) => points({ trial, from: trial.bornAt, to: trial.epochs });
  const kinds = Map.groupBy(thinned(trials, MOST_LINES), stateKind);
  const traces = ["faint", "failed", "completed", "running"].map((kind) =>
    linesTrace(kinds.get(kind) ?? [], whole, { color: colour(kind), width: 1.6, dots: 5 }),
  );
  const line = best ? sweep.lineage(best.trial, best.epoch).flatMap(points) : [];
  const bold = { color: colour("best"), width: 3.5, dots: 7 };
  return [...traces, linesTrace(best ? [best.trial] : [], () => line, bold)];
}

function drawFamily(chart, scene, mutated) {
  const { sweep, trials, best } = scene;
  const rows = familyRows(sweep.trials);
  const describe = (trial) =>
    [
      `<b>Trial ${trial.id}</b>${trial.parent ? `, child of ${trial.parent.id}` : ""}`,
      ...mutated.map(
        ({ name }) => `${label(name)}: ${label(valueText(trial.parameters.get(name)))}`,
      ),
      `${label(sweep.metric)}: ${numberText(trial.value) || "–"}`,
    ].join("<br>");
  const ids = rows.size <= MOST_NAMED_ROWS ? [...rows.keys()].map(({ id }) => String(id)) : [];
  fill(
    chart.legend,
    best && dot("best", `the line of trial ${best.trial.id}, the best`),
    COLOURED_STATES.map((state) => trials.some((t) => t.state === state) && dot(state, state)),
    dot("faint", "paused or replaced"),
  );
  chart.height = Math.min(720, Math.max(240, 70 + 15 * rows.size));
  const traces = familyTraces(scene, (trial) => rows.get(trial), describe);
  return chart.draw(traces, {
    xaxis: axis(sweep.unit, { rangemode: "tozero" }),
    yaxis: axis("trial", { ...namedTicks(ids), range: [rows.size - 0.3, -0.7], showgrid: false }),
  });
}

function drawSchedule(chart, scene, parameter) {
  const { name, digits, place } = parameter;
  const read = (trial) => trial.parameters.get(name);
  const levelOf = (trial) => (trial.parameters.has(name) ? place(read(trial)) : NaN);
  const describe = (trial) =>
    `<b>Trial ${trial.id}</b><br>${label(valueText(read(trial), digits))}`;
  return chart.draw(familyTraces(scene, levelOf, describe), {
    xaxis: axis(scene.sweep.unit, { showgrid: false, rangemode: "tozero" }),
    yaxis: parameterAxis(parameter, scene.sweep.trials.map(levelOf), { ticks: 6 }),
  });
}

// The values with which the weights of a trial's `epoch` were trained, stretch by stretch.
export function scheduleTable(sweep, trial, epoch) {
  const mutated = new Set(mutatedParameters(sweep).map(({ name }) => `config.${name}`));
  const span = ({ trial, from, to }) =>
    [...new Set([sweep.reached(from, trial.parent) + 1, sweep.reached(to, trial)])].join(" to ");
  const columns = [
    { title: `${sweep.unit}s`, cell: span },
    { title: "trial", cell: (stretch) => trialLink(stretch.trial.id) },
    ...parameterColumns(sweep, (stretch) => stretch.trial).filter(({ key }) => mutated.has(key)),
  ];
  const stretches = sweep.lineage(trial, epoch).filter(({ from, to }) => to > from);
  return table(columns, stretches);
}

export function ancestryView() {
  const chart = new Chart("Family tree", 0);
  const [schedule, multiples] = [h("div", { id: "schedule" }), new Multiples(280)];
  const cards = [
    card("Family tree", [], chart.parts),
    card("The best trial's schedule", [], schedule),
  ];
  return {
    elements: [h("div", { class: "split" }, cards), multiples.element],
    async update(scene) {
      const { sweep, best } = scene;
      const mutated = mutatedParameters(sweep);
      fill(
        schedule,
        best ? scheduleTable(sweep, best.trial, best.epoch) : nothing("No trial has a result."),
      );
      await drawFamily(chart, scene, mutated);
      await multiples.show(
        mutated.map((parameter) => ({
          title: `Schedules of ${parameter.name}`,
          draw: (each) => drawSchedule(each, scene, parameter),
        })),
      );
    },
  };
}
