// A folder of sweeps: a list, and for each metric a chart that compares them.

const SWEEP_COLOURS = ["accent", "best", "running", "failed", "paused", "muted"];
const SWEEP_DASHES = ["solid", "dash", "dot"];

function sweepsTable(sweeps) {
  const link = ({ path }) => h("a", { href: addressOf({ sweep: path }), "data-key": path }, path);
  const sound = (cell) => (sweep) => !sweep.error && cell(sweep);
  const started = ({ states }) => Object.values(states).reduce((sum, count) => sum + count, 0);
  const columns = [
    { title: "sweep", cell: (sweep) => (sweep.error ? sweep.path : link(sweep)) },
    { title: "state", cell: (sweep) => errorText(sweep.error) || stateBadge(sweep.state) },
    { title: "metric", cell: sound(({ metric, mode }) => `${metric} (${mode})`) },
    {
      title: "best",
      number: true,
      cell: sound((s) => h("b", {}, numberText(s.improvements.at(-1)?.[1]))),
    },
    {
      title: "trials",
      number: true,
      cell: sound((s) => `${countText(started(s))} of ${countText(s.trials)}`),
    },
    { title: "failed", number: true, cell: sound(({ states }) => countText(states.failed)) },
    { title: "epochs", number: true, cell: sound(({ epochs }) => countText(epochs)) },
    { title: "run time", number: true, cell: sound(({ elapsed }) => durationText(elapsed)) },
    {
      title: "updated",
      cell: sound(({ updated }) => updated > 0 && new Date(1000 * updated).toLocaleString()),
    },
  ];
  return table(columns, sweeps);
}

function drawComparison(chart, sweeps) {
  const traces = sweeps.map(({ path, improvements, epochs }, index) => {
    const points = [...improvements, [epochs, improvements.at(-1)[1]]];
    const dash = SWEEP_DASHES[Math.floor(index / SWEEP_COLOURS.length) % SWEEP_DASHES.length];
    return {
      name: label(path),
      x: points.map(([trained]) => trained),
      y: points.map(([, value]) => value),
      text: points.map(
        ([x, y]) => `<b>${label(path)}</b><br>${numberText(y)} after ${counted(x, "epoch")}`,
      ),
      hoverinfo: "text",
      mode: "lines",
      line: {
        color: colour(SWEEP_COLOURS[index % SWEEP_COLOURS.length]),
        dash,
        width: 2.5,
        shape: "hv",
      },
    };
  });
  const lengths = sweeps.map(({ epochs }) => epochs);
  return chart.draw(traces, {
    xaxis: valueAxis("epochs trained", [1, ...lengths], {
      log: wantsLog(lengths),
      showgrid: false,
    }),
    yaxis: valueAxis(
      sweeps[0].metric,
      traces.flatMap((trace) => trace.y),
    ),
    showlegend: true,
  });
}

function sweepsView() {
  const [list, comparisons] = [h("div", {}), h("div", { class: "stack" })];
  const charts = new Map();
  return {
    elements: [card("Sweeps", [], list), comparisons],
    async update(sweeps) {
      fill(list, sweepsTable(sweeps));
      const comparable = sweeps.filter((sweep) => sweep.improvements?.length);
      const titleOf = ({ metric, mode }) =>
        `${mode === "min" ? "Lowest" : "Highest"} ${metric} so far`;
      for (const [title, some] of Map.groupBy(comparable, titleOf)) {
        if (!charts.has(title)) {
          charts.set(title, new Chart(title, 360));
          comparisons.append(card(title, [], charts.get(title).element));
        }
        await drawComparison(charts.get(title), some);
      }
    },
  };
}
