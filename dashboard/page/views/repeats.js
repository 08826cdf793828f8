// Configurations by the mean and spread of their repeats.

import { trialLink } from "../address.js";
import { axis, fittedAxis, namedTicks, offScaleNote, usualRange } from "../charts/axes.js";
import { Chart } from "../charts/chart.js";
import { chosenMetric, metricMenu } from "../charts/curves.js";
import { colour, errorBars, pointsTrace, thinnedNote } from "../charts/traces.js";
import { card, dot, fill, h, muted, nothing, pairs } from "../elements.js";
import { contendersOf, ranToEnd } from "../sweep.js";
import { parameterColumns, table } from "../tables.js";
import { counted } from "../text.js";
import { compareValues, digitsToTellApart, meanText, numberText } from "../values.js";

const MOST_CONFIGURATIONS_DRAWN = 24;
const MOST_CONFIGURATIONS_LISTED = 200;

// All of a trial's configuration, with what became of those that did not finish.
function repeatLinks(sweep, { configuration }) {
  return sweep.repeats
    .get(configuration)
    .map((trial, index) => [
      index > 0 && ", ",
      trialLink(trial.id),
      !ranToEnd(trial) &&
        h("span", { class: trial.state === "failed" ? "error" : "muted" }, ` (${trial.state})`),
    ]);
}

// How many repeats of a trial's configuration its mean is of.
export function repeatsCount(sweep, { configuration }) {
  const repeats = sweep.repeats.get(configuration);
  const contender = repeats.find((trial) => trial.contender)?.contender;
  const tally = (holds, text) => repeats.some(holds) && `${repeats.filter(holds).length} ${text}`;
  const parts = [
    `${contender?.maturity > 0 ? contender.trials.length : 0} of ${sweep.status.repeats}`,
    tally((trial) => trial.state === "failed", "failed"),
    tally((trial) => ranToEnd(trial) && !trial.contender && !trial.excluded, "without a result"),
  ];
  return parts.filter(Boolean).join(", ");
}

// What a trial's configuration has achieved.
export function repeatsSummary(sweep, trial) {
  const { contender, configuration } = trial;
  const repeats = sweep.repeats.get(configuration);
  const means = [...(contender?.metrics ?? [])].map(([name, mean]) => [
    name,
    meanText(mean, contender.deviations.get(name)),
  ]);
  return [
    contender && [
      h("h3", {}, `Mean of ${counted(contender.trials.length, "repeat")}`),
      pairs(means),
    ],
    h(
      "p",
      { class: "muted" },
      `Configuration ${configuration} ran as trial${repeats.length > 1 ? "s" : ""} `,
      repeatLinks(sweep, trial),
    ),
  ];
}

// The contenders in the order of the metric on show, and the one to mark, with the reason for it.
function standingBy(metric, { sweep, trials, best }) {
  const contenders = contendersOf(trials);
  if (metric === sweep.metric || !sweep.modeOf(metric)) {
    return { contenders, winner: best?.trial.contender, by: sweep.metric };
  }
  const loss = ({ metrics }) => sweep.loss(metrics.get(metric), metric);
  contenders.sort((a, b) => b.maturity - a.maturity || compareValues(loss(a), loss(b)));
  return { contenders, winner: sweep.bestBy(metric, contenders)[0], by: metric };
}

function drawRepeats(chart, sweep, { contenders: all, winner, by }, metric) {
  // Those that were stopped early are far behind, and would leave no room to see any spread.
  const hasFinished = ({ maturity }) => maturity > 0;
  const contenders = (all.some(hasFinished) ? all.filter(hasFinished) : all)
    .filter(({ metrics }) => Number.isFinite(metrics.get(metric)))
    .slice(0, MOST_CONFIGURATIONS_DRAWN);
  const groups = contenders.map(({ trials }) => trials.map((trial) => trial.metrics.get(metric)));
  const digits = Math.min(8, digitsToTellApart(groups.flat()));
  const range = usualRange(groups, sweep.modeOf(metric), groups[0]);
  const scale = fittedAxis(metric, range, { across: true, ticks: 6 });
  const at = (value, y) => ({ x: scale.pinned(value), y, symbol: scale.symbol(value) });
  const singles = contenders.flatMap(({ trials }, row) =>
    trials.map(({ id, repeat, metrics }) => ({
      ...at(metrics.get(metric), row + 0.24),
      id,
      text: `<b>Trial ${id}</b>, repeat ${repeat}<br>${numberText(metrics.get(metric), digits)}`,
    })),
  );
  const means = contenders.map((contender, row) => {
    const [first, mean] = [contender.trials[0], contender.metrics.get(metric)];
    const usual = contender.isSettled ? "accent" : "pending";
    return {
      ...at(mean, row),
      kind: contender === winner ? "best" : usual,
      id: first.id,
      text: `<b>Configuration ${first.configuration}</b><br>${meanText(mean, contender.deviations.get(metric), digits)}<br>repeats: ${repeatsCount(sweep, first)}`,
    };
  });
  const spreads = errorBars(contenders.map(({ deviations }) => deviations.get(metric)));
  fill(
    chart.legend,
    dot("best", `best mean ${by}`),
    dot("accent", "mean ± deviation"),
    means.some(({ kind }) => kind === "pending") && dot("pending", "mean, with repeats missing"),
    dot("faint", "one repeat"),
    thinnedNote(contenders, all, "configuration"),
    offScaleNote(range.off),
  );
  chart.height = 90 + 30 * contenders.length;
  const error_x = { ...spreads, color: colour("muted"), width: 4 };
  return chart.draw(
    [pointsTrace(singles, { size: 6 }), pointsTrace(means, { size: 11, error_x })],
    {
      xaxis: scale.axis,
      yaxis: axis("configuration", {
        ...namedTicks(contenders.map(({ trials }) => String(trials[0].configuration))),
        range: [contenders.length - 0.4, -0.6],
        fixedrange: true,
      }),
    },
  );
}

// A row is a trial that stands for its configuration. Those without a result come last.
function configurationsTable({ sweep, trials }, { contenders, winner }, metric) {
  const ranked = contenders.map((contender) => contender.trials[0]);
  const rows = [...Map.groupBy([...ranked, ...trials], (trial) => trial.configuration).values()];
  const shown = rows.slice(0, MOST_CONFIGURATIONS_LISTED).map(([trial]) => trial);
  const digits = digitsToTellApart(shown.map(({ contender }) => contender?.metrics.get(metric)));
  const mean = ({ metrics, deviations }) =>
    meanText(metrics.get(metric), deviations.get(metric), digits);
  const columns = [
    { title: "configuration", cell: (trial) => trial.configuration },
    {
      title: `mean ${metric}`,
      number: true,
      cell: (t) => (t.contender ? h("b", {}, mean(t.contender)) : "–"),
    },
    { title: "finished repeats", cell: (trial) => repeatsCount(sweep, trial) },
    {
      title: "trained",
      cell: ({ contender }) =>
        contender &&
        (sweep.shortfall(contender, contenders[0]) ||
          (contender.trials.every(ranToEnd) ? "in full" : "in part")),
    },
    ...parameterColumns(sweep),
    { title: "trials", cell: (trial) => repeatLinks(sweep, trial) },
  ];
  if (shown.length === 0) return nothing("There is no configuration to show.");
  const classOf = (trial) => winner && trial.contender === winner && "winner";
  return [
    table(columns, shown, { classOf, keyOf: (trial) => trial.configuration }),
    muted(thinnedNote(shown, rows, "configuration")),
  ];
}

export function repeatsView() {
  const chart = new Chart("Repeats", 0);
  const [controls, list] = [h("div", { class: "controls" }), h("div", {})];
  const order = muted("More finished repeats rank first, and then the better mean");
  return {
    elements: [card("Mean and spread", controls, chart.parts), card("Configurations", order, list)],
    update(scene) {
      const { sweep } = scene;
      const metric = chosenMetric(sweep);
      const standing = standingBy(metric, scene);
      fill(controls, metricMenu(sweep));
      fill(list, configurationsTable(scene, standing, metric));
      return drawRepeats(chart, sweep, standing, metric);
    },
  };
}
