// How the parameters bear on the result: parallel coordinates, importance, and a plot for each.

const MOST_POINTS = 900;

// In the order in which they are drawn. The names are those of colours.
const OUTCOME_KINDS = {
  line: "filtered out",
  faint: "the rest",
  violet: "breaks a constraint",
  failed: "failed or not finite",
  accent: "leading fifth",
  best: "best",
};

function outcomeKinds({ sweep, best }, outcomes) {
  const leading = new Set(leadingFifth(outcomes).map((trial) => trial.contender));
  return (trial) => {
    if (trial === best?.trial) return "best";
    if (isLost(trial)) return "failed";
    if (sweep.breaksConstraints(trial)) return "violet";
    return leading.has(trial.contender) ? "accent" : "faint";
  };
}

function inDrawingOrder(items) {
  const kinds = Map.groupBy(items, (item) => item.kind);
  return Object.keys(OUTCOME_KINDS).flatMap((kind) => kinds.get(kind) ?? []);
}

function drawParallel(parallel, legend, scene, kindOf) {
  const isTried = (trial) => trial.value !== undefined || trial.state === "failed";
  const [tried, matching] = [scene.trials.filter(isTried), new Set(scene.trials)];
  const shown = thinned(tried, MOST_LINES);
  const others = scene.sweep.ranked.filter((trial) => isTried(trial) && !matching.has(trial));
  const lines = inDrawingOrder([
    ...shown.map((trial) => ({ trial, kind: kindOf(trial) })),
    ...thinned(others, MOST_LINES / 3).map((trial) => ({ trial, kind: "line" })),
  ]);
  const kinds = [...new Set(lines.map(({ kind }) => kind))].reverse();
  fill(
    legend,
    tried.length === 0 && h("span", {}, "No trial has a result to show."),
    kinds.map((kind) => dot(kind, OUTCOME_KINDS[kind])),
    thinnedNote(shown, tried),
  );
  parallel.draw(scene, lines);
}

// Trials without a finite value are crosses in a band of their own, above the rest.
function drawAgainstMetric(chart, legend, sweep, parameter, outcomes, kindOf) {
  const { name, log, levels, digits } = parameter;
  const having = outcomes.map(({ trial }) => trial).filter((trial) => trial.parameters.has(name));
  const valueOf = (trial) => trial.contender?.value ?? trial.value;
  const groups = Map.groupBy(having, (trial) => Number.isFinite(valueOf(trial)));
  const [valued, lost] = [true, false].map((key) => thinned(groups.get(key) ?? [], MOST_POINTS));
  const isSmallInteger = (value) => Number.isInteger(value) && Math.abs(value) <= 10;
  const steps = !levels && !log && having.every((t) => isSmallInteger(t.parameters.get(name)));
  const range = usualRange(
    valued.map((trial) => [valueOf(trial)]),
    sweep.status.mode,
  );
  const domain = [0, lost.length > 0 ? 0.88 : 1];
  const title = `${sweep.status.repeats > 1 ? "mean " : ""}${sweep.metric}`;
  const scale = fittedAxis(title, range, { ticks: 5, domain });
  const point = (trial) => {
    const [value, kind] = [trial.parameters.get(name), kindOf(trial)];
    // Trials that share a level are spread sideways, each always by the same amount.
    const spread = levels || steps ? (((trial.id * 0.618034) % 1) - 0.5) * 0.4 : 0;
    const deviation = trial.contender?.deviations.get(sweep.metric);
    const outcome =
      valueOf(trial) === undefined ? trial.state : meanText(valueOf(trial), deviation);
    return {
      x: (levels ? levels.indexOf(exactText(value)) : value) + spread,
      y: scale.pinned(valueOf(trial)),
      symbol: scale.symbol(valueOf(trial)),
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
  const ticks = levels && {
    tickvals: [...levels.keys()],
    ticktext: labels(levels, 16),
    range: [-0.5, levels.length - 0.5],
  };
  const across = { log, ticks: 4, showgrid: false, dtick: steps ? 1 : undefined, ...ticks };
  const band = {
    domain: [0.92, 1],
    range: [-1, 1],
    tickvals: [0],
    ticktext: ["no value"],
    fixedrange: true,
  };
  fill(legend, offScaleNote(range.off));
  return chart.draw([pointsTrace(points, { ...spreads }), pointsTrace(crosses, { yaxis: "y2" })], {
    xaxis: valueAxis(
      "",
      [...points, ...crosses].map(({ x }) => x),
      across,
    ),
    yaxis: scale.axis,
    yaxis2: axis("", { ...band, visible: lost.length > 0 }),
    margin: TIGHT_MARGIN,
  });
}

function parametersView() {
  const [parallel, legend] = [new ParallelCoordinates(), h("p", { class: "legend" })];
  const [shares, multiples] = [h("div", { id: "importance" }), new Multiples(230)];
  const cards = [
    card("Parallel coordinates", muted("Drag along an axis to filter"), parallel.element, legend),
    card("What matters most", [], shares),
  ];
  return {
    elements: [h("div", { class: "split" }, cards), multiples.element],
    update(scene) {
      const { sweep } = scene;
      const outcomes = outcomesOf(sweep, scene.trials);
      const kindOf = outcomeKinds(scene, outcomes);
      fill(shares, importanceSummary(sweep, outcomes));
      drawParallel(parallel, legend, scene, kindOf);
      return multiples.show(
        sweep.parameters.map((parameter) => ({
          title: parameter.name,
          description: `${sweep.metric} against ${parameter.name}`,
          draw: (...parts) => drawAgainstMetric(...parts, sweep, parameter, outcomes, kindOf),
        })),
      );
    },
  };
}
