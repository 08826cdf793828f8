// The first view: progress, learning curves, the best trial, and the best value over time.
//
// Every view is a function that returns {elements, update(sweep, trials)}, where `trials` are those
// that pass the filter, best first. Its elements last, so zoom, focus and scrolling survive updates.

const MOST_CURVES = 400;
const MOST_CURVE_POINTS = 40000;
const MOST_DOTS = 1500;

function progressSummary({ status, trials, best, metric }) {
  const tile = (name, ...value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const left = status.seconds_left === null ? "–" : durationText(status.seconds_left);
  const states = Object.entries(status.states).filter(([, count]) => count > 0);
  const jobs = status.jobs.filter((job) => job.reason);
  return [
    h(
      "dl",
      { class: "tiles" },
      tile(
        `Best ${metric}`,
        h("span", { class: "highlight" }, best ? numberText(best.value) : "–"),
      ),
      tile("Trials", countText(trials.length), muted(`of ${countText(status.trials)}`)),
      tile("Epochs trained", countText(status.epochs)),
      tile("Run time", durationText(status.elapsed)),
      status.state === "running" && tile("Time left", left),
      tile("Done", `${Math.floor(100 * status.done)}%`),
    ),
    meter(status.done, "Progress"),
    h(
      "p",
      { class: "legend" },
      states.map(([state, count]) => dot(state, `${countText(count)} ${state}`)),
      jobs.slice(0, 3).map((job) => h("span", {}, `job ${job.id}: ${job.state} (${job.reason})`)),
      status.note && h("span", {}, status.note),
    ),
  ];
}

function weightsName(sweep, trial, epoch) {
  return `${sweep.status.name.replace(/[^\w-]+/g, "_")}-trial-${trial.id}-epoch-${epoch}.pt`;
}

function downloadLink(sweep, trial, epoch, text, style) {
  const query = new URLSearchParams({ sweep: sweep.path, trial: trial.id, epoch });
  const download = weightsName(sweep, trial, epoch);
  return h(
    "a",
    { href: `api/weights?${query}`, download, class: style, "data-key": download },
    text,
  );
}

// The weights of a trial's best epoch, and the Python that loads them.
function weightsOffer(sweep, trial, checkpoints) {
  const kept = checkpoints.find(({ epoch, weights }) => weights && epoch === trial.bestEpoch);
  if (!kept) return h("h3", {}, "No weights were kept.");
  const file = embedded ? `${kept.folder}/weights.pt` : weightsName(sweep, trial, kept.epoch);
  const code = `import torch\n\npath = "${file}"\nstate = torch.load(path, weights_only=True)\nmodel.load_state_dict(state)`;
  return [
    embedded
      ? h("h3", {}, "Weights, from the sweep's folder")
      : downloadLink(sweep, trial, kept.epoch, "Download weights", "button"),
    h("pre", {}, code),
  ];
}

async function bestSummary(sweep, best) {
  if (!best) return nothing(`No trial has a finite ${sweep.metric}.`);
  const { checkpoints } = await ask("trial", { sweep: sweep.path, trial: best.id });
  const varied = sweep.parameters.filter(({ name }) => best.parameters.has(name));
  return [
    h("p", {}, trialLink(best.id, `Trial ${best.id}`), ` at epoch ${best.bestEpoch}`),
    h("h3", {}, "Metrics"),
    pairs(best.metrics),
    varied.length > 0 && h("h3", {}, "Parameters"),
    pairs(varied.map(({ name }) => [name, best.parameters.get(name)])),
    weightsOffer(sweep, best, checkpoints),
  ];
}

function curvePoints(trial, metric) {
  return trial.reports
    .filter(({ metrics }) => metrics.has(metric))
    .map(({ epoch, metrics }) => {
      const value = metrics.get(metric);
      return [epoch, value, `<b>Trial ${trial.id}</b>, epoch ${epoch}<br>${numberText(value)}`];
    });
}

// A few values far above all others would flatten every curve, so the axis leaves them out.
function divergedAbove(values) {
  const high = values.toSorted((a, b) => a - b)[Math.floor(0.98 * values.length)];
  return high > 0 ? 4 * high : Infinity;
}

function learningCurves() {
  const chart = new Chart("Learning curves", 404);
  const legend = h("p", { class: "legend" });
  let latest, chosenLog;
  const menu = h("select", { "aria-label": "Metric", onchange: () => rescale(undefined) });
  const log = h("input", { type: "checkbox", onchange: () => rescale(log.checked) });

  function rescale(choice) {
    chosenLog = choice;
    update(...latest);
  }

  function update(sweep, trials, best) {
    latest = [sweep, trials, best];
    const metric = menu.value || sweep.metric;
    fill(
      menu,
      sweep.metrics.map((name) => h("option", { value: name }, name)),
    );
    menu.value = metric;
    const running = trials.filter((trial) => trial.state === "running");
    const sample = thinned(trials, MOST_CURVES);
    const length = sample.reduce((sum, trial) => sum + trial.epochs, 1) / sample.length;
    const affordable = thinned(sample, Math.max(12, Math.floor(MOST_CURVE_POINTS / length)));
    const shown = [...new Set([...affordable, ...running])];
    const points = (trial) => curvePoints(trial, metric);
    const values = shown
      .flatMap(points)
      .map(([, value]) => value)
      .filter(Number.isFinite);
    const ceiling =
      metric === sweep.metric && sweep.status.mode === "max" ? Infinity : divergedAbove(values);
    const usual = values.filter((value) => value <= ceiling);
    log.checked = chosenLog ?? wantsLog(usual);
    const group = (trial) =>
      ["completed", "running", "failed"].includes(trial.state) ? trial.state : "faint";
    const members = (name) => shown.filter((trial) => trial !== best && group(trial) === name);
    // Dots are slow to draw. Where there would be many, only the end of each curve gets one.
    const dotted = values.length <= MOST_DOTS ? points : (trial) => points(trial).slice(-1);
    const traces = ["faint", "failed", "completed", "running"].flatMap((name) => [
      linesTrace(members(name), points, { color: colour(name), width: 1.4, opacity: 0.85 }),
      linesTrace(members(name), dotted, { color: colour(name), width: 0, dots: 4.5 }),
    ]);
    if (best)
      traces.push(
        linesTrace([best], points, {
          color: colour("best"),
          width: 3,
          dots: best.epochs > 60 ? 0 : 7,
        }),
      );
    const last = shown.reduce(
      (most, t) => Math.max(most, t.epochs),
      sweep.status.rungs.at(-1).epoch,
    );
    fill(
      legend,
      best && dot("best", `best: trial ${best.id}`),
      ["completed", "running", "failed"].map((name) => members(name).length > 0 && dot(name, name)),
      members("faint").length > 0 && dot("faint", "paused or stopped"),
      h("span", {}, thinnedNote(shown, trials)),
      usual.length < values.length &&
        h("span", {}, `${counted(values.length - usual.length, "value")} off the top`),
    );
    const top = 1.15 * usual.reduce((most, value) => Math.max(most, value), 0);
    const clip = usual.length < values.length ? { autorangeoptions: { clipmax: top } } : {};
    const axes = {
      xaxis: epochAxis(last),
      yaxis: valueAxis(metric, usual, { log: log.checked, ...clip }),
    };
    return chart.draw(traces, { ...axes, ...rungMarks(sweep) });
  }

  const controls = [h("label", {}, log, " log scale"), menu];
  return { element: card("Learning curves", controls, chart.element, legend), update };
}

// Seconds since the sweep began, in the unit that suits its length.
function timeScale(sweep) {
  const span = sweep.status.now - sweep.began;
  const [seconds, unit] =
    span > 7200 ? [3600, "hours"] : span > 180 ? [60, "minutes"] : [1, "seconds"];
  return { unit, at: (time) => (time - sweep.began) / seconds };
}

function drawBestOverTime(chart, sweep, trials) {
  const { unit, at } = timeScale(sweep);
  const valueOf = (report) => report.metrics.get(sweep.metric);
  const reports = trials.flatMap((trial) => trial.reports).sort((a, b) => a.time - b.time);
  const records = [];
  for (const report of reports) {
    const toBeat = records.length ? sweep.loss(valueOf(records.at(-1))) : Infinity;
    if (sweep.loss(valueOf(report)) < toBeat) records.push(report);
  }
  const trace = (some) => ({
    x: some.map((report) => at(report.time)),
    y: some.map((report) => plottable(valueOf(report))),
    text: some.map((r) => `<b>Trial ${r.id}</b>, epoch ${r.epoch}<br>${numberText(valueOf(r))}`),
    customdata: some.map((report) => report.id),
    hoverinfo: "text",
  });
  const stride = Math.ceil(reports.length / 1000);
  const others = trace(reports.filter((_, index) => index % stride === 0));
  const until = records.slice(-1).map((report) => ({ ...report, time: sweep.status.now }));
  const line = { color: colour("best"), width: 2.5, shape: "hv" };
  return chart.draw(
    [
      { ...others, mode: "markers", marker: { color: colour("faint"), size: 5 } },
      { ...trace([...records, ...until]), mode: "lines", line },
    ],
    {
      xaxis: axis(unit, { showgrid: false, rangemode: "nonnegative" }),
      yaxis: valueAxis(sweep.metric, [...others.y, ...records.map(valueOf)], { ticks: 5 }),
      margin: { l: 8, r: 12, t: 4, b: 8 },
    },
  );
}

function rungBars({ rungs }) {
  const most = Math.max(1, ...rungs.map(({ results }) => results));
  return bars(
    rungs.map(({ epoch, results }) => [`epoch ${epoch}`, results / most, countText(results)]),
  );
}

function leaderboard(sweep, trials) {
  const leaders = trials.filter((trial) => Number.isFinite(trial.loss)).slice(0, 4);
  const rows = leaders.map((t) => [
    h("dt", {}, trialLink(t.id, `Trial ${t.id}`)),
    h("dd", {}, numberText(t.value)),
  ]);
  return (
    rows.length > 0 && [
      h("h3", {}, `Leaders by ${sweep.metric}`),
      h("dl", { class: "pairs" }, rows),
    ]
  );
}

function overviewView() {
  const progress = h("section", { class: "card progress" });
  const [summary, rungs] = [h("div", {}), h("div", {})];
  const milestones = h("span", {});
  const curves = learningCurves();
  const history = new Chart("Best value over time", 236);
  return {
    elements: [
      progress,
      h(
        "div",
        { class: "split" },
        curves.element,
        card("Best trial", [], summary),
        card("Best value over time", [], history.element),
        card(milestones, muted("trials that reached each"), rungs),
      ),
    ],
    async update(sweep, trials) {
      const best = trials.find((trial) => Number.isFinite(trial.loss));
      fill(progress, progressSummary(sweep));
      fill(milestones, `${sweep.status.milestone.replace(/^./, (first) => first.toUpperCase())}s`);
      fill(rungs, rungBars(sweep.status), leaderboard(sweep, trials));
      await curves.update(sweep, trials, best);
      await drawBestOverTime(history, sweep, trials);
      fill(summary, await bestSummary(sweep, best));
    },
  };
}
