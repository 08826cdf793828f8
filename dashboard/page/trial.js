// One trial: its curves, configuration, attempts, checkpoints and logs.

// As a terminal would leave it, without colours: a progress bar shows only its last state.
function logText(text) {
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split(/\r*\n/);
  return lines
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}

function attemptsTable(sweep, trial) {
  const columns = [
    { title: "attempt", cell: (attempt) => attempt.number },
    { title: "slot", cell: (attempt) => attempt.slot },
    { title: "from epoch", number: true, cell: (attempt) => attempt.fromEpoch },
    { title: "started", cell: (attempt) => new Date(1000 * attempt.started).toLocaleString() },
    { title: "time", number: true, cell: (attempt) => durationText(sweep.secondsOf(attempt)) },
    {
      title: "ending",
      cell: (a) => [words(a.cause ?? "none yet"), a.error && ": ", errorText(a.error)],
    },
  ];
  return table(columns, trial.attempts);
}

function checkpointsTable(sweep, trial, checkpoints) {
  if (checkpoints.length === 0) return nothing("None are kept.");
  const value = (kept) => numberText(metricsFrom(kept.metrics).get(sweep.metric));
  const link = (kept) =>
    kept.weights && !embedded && downloadLink(sweep, trial, kept.epoch, "Download");
  const columns = [
    { title: "epoch", cell: (kept) => kept.epoch },
    { title: sweep.metric, number: true, cell: value },
    { title: "size", number: true, cell: (kept) => bytesText(kept.bytes) },
    { title: "folder", cell: (kept) => h("code", {}, kept.folder) },
    { title: "", cell: link },
  ];
  return table(columns, checkpoints);
}

// A log that was scrolled to its end follows it; any other stays where it was.
function fillLogs(parent, trial, logs) {
  const whole = h("code", {}, `rung logs DIR ${trial.id}`);
  if (!logs) return fill(parent, nothing(["Not in this report; see ", whole]));
  if (logs.length === 0) return fill(parent, nothing("It printed nothing."));
  const boxes = () => [...parent.querySelectorAll("pre")];
  const held = boxes().filter((box) => box.scrollTop + box.clientHeight < box.scrollHeight - 4);
  const places = new Map(held.map((box) => [box.dataset.key, box.scrollTop]));
  const sections = logs.map(({ attempt, rank, text, skipped }) => [
    h(
      "h3",
      {},
      `Attempt ${attempt}, rank ${rank}`,
      skipped > 0 && ` (after the first ${bytesText(skipped)})`,
    ),
    h("pre", { tabindex: 0, "data-key": `${attempt} ${rank}` }, logText(text)),
  ]);
  fill(parent, sections);
  for (const box of boxes()) box.scrollTop = places.get(box.dataset.key) ?? box.scrollHeight;
}

function drawTrialCurve(chart, sweep, trial, metric) {
  const points = (which) => curvePoints(which, metric);
  const rival = sweep.best && sweep.best !== trial ? [sweep.best] : [];
  const traces = [
    linesTrace(rival, points, { color: colour("best"), width: 1.5, opacity: 0.8 }),
    linesTrace([trial], points, {
      color: colour(trial === sweep.best ? "best" : "accent"),
      width: 2.5,
      dots: 6,
    }),
  ];
  return chart.draw(traces, {
    xaxis: epochAxis(Math.max(trial.epochs, sweep.status.rungs.at(-1).epoch)),
    yaxis: valueAxis(
      "",
      traces.flatMap((trace) => trace.y),
      { ticks: 5 },
    ),
    shapes: rungMarks(sweep).shapes,
    margin: { l: 8, r: 8, t: 4, b: 8 },
  });
}

function trialHeading(sweep, trial) {
  const place = sweep.ranked.indexOf(trial) + 1;
  const facts = [
    counted(trial.epochs, "epoch"),
    trial.reason && words(trial.reason),
    trial.bestEpoch &&
      `number ${countText(place)} of ${countText(sweep.ranked.length)} by ${sweep.metric}`,
  ];
  return [
    h(
      "h2",
      { class: "heading" },
      `Trial ${trial.id}`,
      muted(stateBadge(trial.state), " · ", facts.filter(Boolean).join(" · ")),
    ),
    trial.id > 0 && trialLink(trial.id - 1, "← Previous"),
    trial.id + 1 < sweep.trials.length && trialLink(trial.id + 1, "Next →"),
  ];
}

function trialView() {
  const [config, result, attempts, checkpoints, logs] = Array.from({ length: 5 }, () =>
    h("div", {}),
  );
  const heading = h("div", { class: "row" });
  const error = h("pre", { class: "error" });
  const failure = card("Error", [], error);
  const multiples = h("div", { class: "multiples" });
  const charts = new Map();
  const left = [
    card("Attempts", [], attempts),
    card("Checkpoints", [], checkpoints),
    card("Logs", [], logs),
  ];
  const right = [card("Configuration", [], config), card("Result", [], result)];
  const columns = [left, right].map((cards) => h("div", { class: "stack" }, cards));
  return {
    elements: [heading, failure, multiples, h("div", { class: "split" }, columns)],
    async update(sweep) {
      const trial = sweep.trials[Number(route().trial)];
      if (!trial) throw new Error(`There is no trial ${route().trial}.`);
      fill(heading, trialHeading(sweep, trial));
      failure.hidden = !trial.error;
      fill(error, trial.error);
      fill(config, trial.parameters.size ? pairs(trial.parameters, 8) : nothing("It has none."));
      fill(attempts, attemptsTable(sweep, trial));

      const details = await ask("trial", { sweep: sweep.path, trial: trial.id });
      const epoch = trial.bestEpoch
        ? `At its best epoch, ${trial.bestEpoch}`
        : `No finite ${sweep.metric}`;
      fill(
        result,
        h("h3", {}, epoch),
        pairs(trial.metrics),
        weightsOffer(sweep, trial, details.checkpoints),
      );
      fill(checkpoints, checkpointsTable(sweep, trial, details.checkpoints));
      fillLogs(logs, trial, details.logs);

      const reported = sweep.metrics.filter((name) => curvePoints(trial, name).length > 0);
      for (const name of reported.filter((name) => !charts.has(name))) {
        charts.set(name, new Chart(`${name} by epoch`, 200));
        const rival = sweep.best && sweep.best !== trial && muted(dot("best", "best trial"));
        multiples.append(card(name, rival, charts.get(name).element));
      }
      multiples.hidden = charts.size === 0;
      for (const [name, chart] of charts) await drawTrialCurve(chart, sweep, trial, name);
    },
  };
}
