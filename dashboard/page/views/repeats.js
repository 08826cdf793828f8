// Configurations by the mean and spread of their repeats.

import { trialLink } from "../address.js";
import { axis, fittedAxis, namedTicks, offScaleNote, usualRange } from "../charts/axes.js";
import { Chart } from "../charts/chart.js";
import { chosenMetric, metricMenu } from "../charts/curves.js";
import { colour, errorBars, pointsTrace, thinnedNote } from "../charts/traces.js";
import { card, dot, fill, h, muted, nothing, pairs } from "../elements.js";
import { contendersOf } from "../sweep.js";
import { parameterColumns, table } from "../tables.js";
import { counted } from "../text.js";
import { meanText, numberText } from "../values.js";

const MOST_CONFIGURATIONS_DRAWN = 24;
const MOST_CONFIGURATIONS_LISTED = 200;

function repeatLinks(trials) {
  const inOrder = trials.toSorted((a, b) => a.repeat - b.repeat);
  return inOrder.map(({ id }, index) => [index > 0 && ", ", trialLink(id)]);
}

const repeatsCount = (sweep, { trials, maturity }) =>
  maturity === 0 ? "none finished" : `${trials.length} of ${sweep.status.repeats}`;

// What a trial's configuration has achieved.
export function repeatsSummary(sweep, { contender, configuration }) {
  const repeats = sweep.trials.filter((trial) => trial.configuration === configuration);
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
      repeatLinks(repeats),
    ),
  ];
}

function drawRepeats(chart, { sweep, best }, all, metric) {
  // Those that were stopped early are far behind, and would leave no room to see any spread.
  const hasFinished = ({ maturity }) => maturity > 0;
  const contenders = (all.some(hasFinished) ? all.filter(hasFinished) : all)
    .filter(({ metrics }) => Number.isFinite(metrics.get(metric)))
    .slice(0, MOST_CONFIGURATIONS_DRAWN);
  const groups = contenders.map(({ trials }) => trials.map((trial) => trial.metrics.get(metric)));
  const range = usualRange(groups, sweep.modeOf(metric), groups[0]);
  const scale = fittedAxis(metric, range, { across: true, ticks: 6 });
  const at = (value, y) => ({ x: scale.pinned(value), y, symbol: scale.symbol(value) });
  const singles = contenders.flatMap(({ trials }, row) =>
    trials.map(({ id, repeat, metrics }) => ({
      ...at(metrics.get(metric), row + 0.24),
      id,
      text: `<b>Trial ${id}</b>, repeat ${repeat}<br>${numberText(metrics.get(metric))}`,
    })),
  );
  const means = contenders.map((contender, row) => {
    const [first, mean] = [contender.trials[0], contender.metrics.get(metric)];
    const usual = contender.isSettled ? "accent" : "pending";
    return {
      ...at(mean, row),
      kind: contender === best?.trial.contender ? "best" : usual,
      id: first.id,
      text: `<b>Configuration ${first.configuration}</b><br>${meanText(mean, contender.deviations.get(metric))}<br>repeats: ${repeatsCount(sweep, contender)}`,
    };
  });
  const spreads = errorBars(contenders.map(({ deviations }) => deviations.get(metric)));
  fill(
    chart.legend,
    dot("best", "best mean"),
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

function configurationsTable({ sweep, best }, contenders, metric) {
  const columns = [
    { title: "configuration", cell: ({ trials }) => trials[0].configuration },
    {
      title: `mean ${metric}`,
      number: true,
      cell: (c) => h("b", {}, meanText(c.metrics.get(metric), c.deviations.get(metric))),
    },
    { title: "repeats", number: true, cell: (contender) => repeatsCount(sweep, contender) },
    ...parameterColumns(sweep, ({ trials }) => trials[0]),
    { title: "trials", cell: ({ trials }) => repeatLinks(trials) },
  ];
  if (contenders.length === 0) return nothing("No configuration has a result.");
  const shown = contenders.slice(0, MOST_CONFIGURATIONS_LISTED);
  return [
    table(columns, shown, (contender) => contender === best?.trial.contender && "winner"),
    muted(thinnedNote(shown, contenders, "configuration")),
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
      const contenders = contendersOf(scene.trials);
      fill(controls, metricMenu(sweep));
      fill(list, configurationsTable(scene, contenders, metric));
      return drawRepeats(chart, scene, contenders, metric);
    },
  };
}
