// How the parameters bear on the result: parallel coordinates, importance, and a plot for each.

const MOST_LINES = 600;
const MOST_POINTS = 900;
const FEWEST_FOR_IMPORTANCE = 8;

function leadersOf(ranked) {
  const fifth = ranked.slice(0, Math.ceil(ranked.length / 5));
  return fifth.filter((trial) => Number.isFinite(trial.loss));
}

// The share of the variance in the trials' ranks that grouping them by this parameter explains,
// less what chance would explain (epsilon squared). Ranks, so that a diverged trial is merely last.
function importance(parameter, ranked) {
  const samples = [];
  for (let first = 0, end = 0; first < ranked.length; first = end) {
    while (end < ranked.length && ranked[end].loss === ranked[first].loss) end++;
    for (const trial of ranked.slice(first, end)) {
      const value = trial.parameters.get(parameter.name);
      if (value !== undefined) samples.push({ value, rank: (first + end) / 2 });
    }
  }
  const count = samples.length;
  const bins = Math.min(12, Math.max(2, Math.round(Math.sqrt(count) / 1.5)));
  if (!parameter.levels) samples.sort((a, b) => a.value - b.value);
  const mean = samples.reduce((sum, { rank }) => sum + rank, 0) / count;
  const groups = new Map();
  let [total, between, key] = [0, 0, 0];
  samples.forEach(({ value, rank }, index) => {
    if (parameter.levels) key = exactText(value);
    else if (value !== samples[index - 1]?.value) key = Math.floor((index * bins) / count);
    const [size, sum] = groups.get(key) ?? [0, 0];
    groups.set(key, [size + 1, sum + rank - mean]);
    total += (rank - mean) ** 2;
  });
  for (const [size, sum] of groups.values()) between += sum ** 2 / size;
  if (total === 0 || groups.size >= count) return 0;
  return Math.max(0, 1 - ((1 - between / total) * (count - 1)) / (count - groups.size));
}

// One axis of the parallel coordinates. `place` maps a value to 0..1; `between` gives the
// comparisons that keep the trials in part of that range.
function levelScale({ name, levels, numeric }) {
  const step = 1 / levels.length;
  const places = new Map(levels.map((level, index) => [level, (index + 0.5) * step]));
  const quoted = (level) => (numeric ? level : level.includes('"') ? `'${level}'` : `"${level}"`);
  const ticks = [...places].filter((_, index) => index % Math.ceil(levels.length / 12) === 0);
  return {
    place: (value) => places.get(exactText(value)),
    ticks: ticks.map(([level, at]) => [numeric ? numberText(+level) : level, at]),
    between: (from, to) =>
      [...places]
        .filter(([, at]) => at < from || at > to)
        .map(([level]) => `${name}!=${quoted(level)}`),
  };
}

function quantityScale({ name, log }, values) {
  const [forth, back] = log ? [Math.log10, (x) => 10 ** x] : [(x) => x, (x) => x];
  const finite = values.filter(Number.isFinite);
  const [low, high] = [forth(Math.min(...finite)), forth(Math.max(...finite))];
  const place = (value) => (high > low ? (forth(value) - low) / (high - low) : 0.5);
  const valueAt = (share) => back(low + share * (high - low));
  const whole = finite.every(Number.isInteger);
  const marks = roundTicks(Math.min(...finite), Math.max(...finite), log, 6).filter(
    (tick) => !whole || Number.isInteger(tick),
  );
  return {
    place,
    ticks: marks.map((value) => [numberText(value, 6), place(value)]),
    between: (from, to) => [
      `${name}>=${numberText(valueAt(from), 3)}`,
      `${name}<=${numberText(valueAt(to), 3)}`,
    ],
  };
}

function parallelCoordinates() {
  let scales = [];
  const chart = new Chart("Parallel coordinates", 380, ({ x, y }) => {
    const scale = scales[Math.round((x[0] + x[1]) / 2)];
    if (scale) narrowFilter(scale.between(y[0], y[1]));
  });
  const legend = h("p", { class: "legend" });

  function update(sweep, ranked) {
    const trials = thinned(ranked, MOST_LINES);
    const values = trials.map((trial) => trial.value);
    const columns = sweep.parameters.map((parameter) => ({
      ...parameter,
      read: (trial) => trial.parameters.get(parameter.name),
    }));
    columns.push({ name: sweep.metric, log: wantsLog(values), read: (trial) => trial.value });
    scales = columns.map((c) => (c.levels ? levelScale(c) : quantityScale(c, trials.map(c.read))));
    // A line passes straight over the axes of parameters that its trial does not have.
    const points = (trial) =>
      columns.flatMap(({ name, read }, x) => {
        if (read(trial) === undefined) return [];
        const text = `<b>Trial ${trial.id}</b><br>${label(name)}: ${label(valueText(read(trial)))}`;
        return [[x, scales[x].place(read(trial)), text]];
      });
    const finite = trials.filter((trial) => Number.isFinite(trial.loss));
    const leaders = new Set(leadersOf(ranked));
    const cut = finite.filter((trial) => leaders.has(trial)).length;
    const opacity = trials.length > 150 ? 0.35 : 0.75;
    const traces = [
      linesTrace(finite.slice(cut), points, { color: colour("faint"), width: 1, opacity }),
      linesTrace(trials.slice(finite.length), points, {
        color: colour("failed"),
        width: 1,
        opacity,
      }),
      linesTrace(finite.slice(1, cut), points, { color: colour("accent"), width: 1.5, opacity }),
      linesTrace(finite.slice(0, 1), points, { color: colour("best"), width: 3, dots: 7 }),
    ];
    const tick = {
      showarrow: false,
      xanchor: "left",
      xshift: 4,
      bgcolor: `${colour("card")}cc`,
      borderpad: 0,
    };
    const annotations = scales.flatMap(({ ticks }, x) =>
      ticks.map(([text, y]) => ({ x, y, text: label(text, 16), ...tick })),
    );
    const line = { color: colour("muted"), width: 1 };
    const shapes = scales.map((_, x) => ({ type: "line", x0: x, x1: x, y0: 0, y1: 1, line }));
    const names = {
      tickvals: columns.map((_, x) => x),
      ticktext: columns.map(({ name }) => label(name, 32).replaceAll(".", ".<br>")),
    };
    const top = {
      side: "top",
      showgrid: false,
      showline: false,
      tickfont: { color: colour("text"), size: 13 },
    };
    fill(
      legend,
      dot("best", "best"),
      dot("accent", "leading fifth"),
      dot("faint", "the rest"),
      finite.length < trials.length && dot("failed", "never finite"),
      thinnedNote(trials, ranked),
    );
    chart.height = Math.min(560, Math.max(380, 56 * columns.length));
    return chart.draw(traces, {
      xaxis: axis("", {
        ...names,
        ...top,
        range: [-0.06 * columns.length, 1.06 * columns.length - 1],
      }),
      yaxis: axis("", { visible: false, range: [-0.04, 1.04] }),
      dragmode: "select",
      selections: [],
      annotations,
      shapes,
    });
  }

  const hint = muted("Drag along an axis to filter");
  return { element: card("Parallel coordinates", hint, chart.element, legend), update };
}

function drawAgainstMetric(chart, sweep, { name, log, levels }, ranked) {
  const finite = ranked.filter(
    (trial) => Number.isFinite(trial.loss) && trial.parameters.has(name),
  );
  const trials = thinned(finite, MOST_POINTS).toReversed();
  const isSmallInteger = (value) => Number.isInteger(value) && Math.abs(value) <= 10;
  const steps =
    !levels && !log && trials.every((trial) => isSmallInteger(trial.parameters.get(name)));
  // Trials that share a level are spread sideways, each always by the same amount.
  const spread = (trial) => (((trial.id * 0.618034) % 1) - 0.5) * 0.4;
  const place = (trial, value) =>
    levels
      ? levels.indexOf(exactText(value)) + spread(trial)
      : steps
        ? value + spread(trial)
        : value;
  const [best, accent, faint] = ["best", "accent", "faint"].map(colour);
  const leaders = new Set(leadersOf(ranked));
  const isBest = (trial) => trial === ranked[0];
  const trace = {
    x: trials.map((trial) => place(trial, trial.parameters.get(name))),
    y: trials.map((trial) => trial.value),
    text: trials.map(
      (t) =>
        `<b>Trial ${t.id}</b><br>${label(valueText(t.parameters.get(name)))} → ${numberText(t.value)}`,
    ),
    customdata: trials.map((trial) => trial.id),
    hoverinfo: "text",
    mode: "markers",
    marker: {
      color: trials.map((t) => (isBest(t) ? best : leaders.has(t) ? accent : faint)),
      size: trials.map((trial) => (isBest(trial) ? 11 : trials.length > 200 ? 4 : 7)),
      opacity: 0.9,
      line: { width: 0 },
    },
  };
  const ticks = levels && {
    tickvals: levels.map((_, index) => index),
    ticktext: levels.map((level) => label(level, 16)),
    range: [-0.5, levels.length - 0.5],
  };
  return chart.draw([trace], {
    xaxis: valueAxis("", trace.x, {
      log,
      ticks: 5,
      showgrid: false,
      dtick: steps ? 1 : undefined,
      ...ticks,
    }),
    yaxis: valueAxis(sweep.metric, trace.y, { ticks: 5 }),
    margin: { l: 8, r: 8, t: 4, b: 8 },
  });
}

// The middle half of a quantity's values, or the commonest level.
function favouredValues({ name, levels }, trials) {
  const values = trials
    .map((trial) => trial.parameters.get(name))
    .filter((value) => value !== undefined);
  if (values.length === 0) return "–";
  if (levels) {
    const [[level, same]] = [...Map.groupBy(values, exactText)].sort(
      (a, b) => b[1].length - a[1].length,
    );
    return `${shortened(level, 24)} (${same.length} of ${values.length})`;
  }
  values.sort((a, b) => a - b);
  const quartiles = [0.25, 0.75].map((share) =>
    numberText(values[Math.floor(share * values.length)], 2),
  );
  return [...new Set(quartiles)].join(" to ");
}

function importanceBars(sweep, ranked) {
  if (ranked.length < FEWEST_FOR_IMPORTANCE || sweep.parameters.length === 0) {
    return nothing(
      `This needs parameters that vary, and ${FEWEST_FOR_IMPORTANCE} trials with results.`,
    );
  }
  const shares = sweep.parameters.map((parameter) => [
    parameter.name,
    importance(parameter, ranked),
  ]);
  shares.sort((a, b) => b[1] - a[1]);
  return [
    bars(shares.map(([name, share]) => [name, share, `${Math.round(100 * share)}%`])),
    muted("How much of the order of the trials each parameter explains by itself, beyond chance."),
    h("h3", {}, "Typical of the leading fifth"),
    pairs(
      sweep.parameters.map((parameter) => [
        parameter.name,
        favouredValues(parameter, leadersOf(ranked)),
      ]),
    ),
  ];
}

function parametersView() {
  const parallel = parallelCoordinates();
  const shares = h("div", { id: "importance" });
  const multiples = h("div", { class: "multiples" });
  const charts = new Map();
  return {
    elements: [
      h("div", { class: "split" }, parallel.element, card("What matters most", [], shares)),
      multiples,
    ],
    async update(sweep, trials) {
      const ranked = trials.filter((trial) => trial.value !== undefined);
      fill(shares, importanceBars(sweep, ranked));
      for (const { name } of sweep.parameters.filter(({ name }) => !charts.has(name))) {
        charts.set(name, new Chart(`${sweep.metric} against ${name}`, 230));
        multiples.append(card(name, [], charts.get(name).element));
      }
      await parallel.update(sweep, ranked);
      for (const parameter of sweep.parameters) {
        await drawAgainstMetric(charts.get(parameter.name), sweep, parameter, ranked);
      }
    },
  };
}
