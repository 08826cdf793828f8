// The first view: progress, learning curves, the best trial, and the best value over time.

const QUIET_SECONDS = 15;

function stateLink(state, count) {
  const text = dot(state, `${countText(count)} ${state}`);
  return link({ view: "trials", ...filtered(`state=${state}`) }, text);
}

function progressSummary({ sweep, where, best }) {
  const { status, metric } = sweep;
  const tile = (name, ...value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const isRunning = status.state === "running" && isCurrent();
  const left = status.seconds_left === null ? "–" : durationText(status.seconds_left);
  const states = Object.entries(status.states).filter(([, count]) => count > 0);
  const jobs = status.jobs.filter((job) => job.reason);
  const deviation = best?.trial.contender.deviations.get(metric);
  const quiet = status.now - status.updated;
  const tiles = [
    tile(
      `Best ${status.repeats > 1 ? "mean " : ""}${metric}${where ? " that matches" : ""}`,
      h("span", { class: "highlight" }, best ? numberText(best.value) : "–"),
      deviation !== undefined && muted(`± ${numberText(deviation, 2)}`),
    ),
    tile(
      status.repeats > 1 ? "Configurations" : "Trials",
      countText(status.configurations),
      status.configurations <= status.trials && muted(`of ${countText(status.trials)}`),
    ),
    tile(`${capitalised(sweep.unit)}s trained`, countText(status.steps ?? status.epochs)),
    tile(
      "Run time",
      durationText(runTimeOf(status)),
      status.runs.length > 1 && muted(`in ${status.runs.length} runs`),
    ),
    isRunning && tile("Time left", left),
    tile("Done", `${Math.floor(100 * status.done)}%`),
  ];
  const facts = [
    states.map(([state, count]) => stateLink(state, count)),
    jobs.slice(0, 3).map((job) => h("span", {}, `job ${job.id}: ${job.state} (${job.reason})`)),
    isRunning && quiet > QUIET_SECONDS && h("span", {}, `nothing new for ${durationText(quiet)}`),
    status.note && h("span", {}, status.note),
  ];
  return [
    h("dl", { class: "tiles" }, tiles),
    meter(status.done, "Progress"),
    h("p", { class: "legend" }, facts),
  ];
}

function parameterPairs(sweep, trial) {
  const own = sweep.parameters.filter(({ name }) => trial.parameters.has(name));
  const digits = Math.max(4, ...own.map((parameter) => parameter.digits));
  const entries = own.map(({ name }) => [name, trial.parameters.get(name)]);
  return own.length > 0 && [h("h3", {}, "Parameters"), pairs(entries, digits)];
}

function bestSummary({ sweep, where, best, leaders }) {
  const notes = leaders.notes.map(warning);
  if (!best) {
    const usual = `No trial ${where ? "that matches " : ""}has a result.`;
    return [notes, nothing(capitalised(leaders.why ?? usual))];
  }
  const { trial, epoch, metrics } = best;
  return [
    notes,
    h("p", {}, trialLink(trial.id, `Trial ${trial.id}`), ` at ${sweep.place(epoch, trial)}`),
    sweep.status.repeats > 1 && repeatsSummary(sweep, trial),
    h("h3", {}, sweep.status.repeats > 1 ? "Metrics of this repeat" : "Metrics"),
    pairs(metrics),
    parameterPairs(sweep, trial),
  ];
}

// The moments at which a value became known: every report, or where more than the value decides,
// each settled result.
function achievements({ sweep, trials }) {
  const moment = (report, value) => ({ ...report, value });
  if (!sweep.hasRules) {
    return trials.flatMap((t) => t.reports.map((r) => moment(r, r.metrics.get(sweep.metric))));
  }
  const resultReport = (trial) => trial.reports.find(({ epoch }) => epoch === trial.bestEpoch);
  return contendersOf(trials)
    .filter((contender) => contender.isSettled)
    .map((contender) => {
      const reports = contender.trials.map(resultReport);
      return moment(
        { ...reports[0], time: Math.max(...reports.map((r) => r.time)) },
        contender.value,
      );
    });
}

function drawBestOverTime(chart, legend, scene) {
  const { sweep } = scene;
  const time = timeScale(sweep, chart);
  const moments = achievements(scene).filter(({ value }) => Number.isFinite(value));
  moments.sort((a, b) => a.time - b.time);
  const records = [];
  for (const moment of moments) {
    if (sweep.loss(moment.value) < sweep.loss(records.at(-1)?.value)) records.push(moment);
  }
  const stride = Math.ceil(moments.length / 1000);
  const others = moments.filter((_, index) => index % stride === 0);
  const byTrial = Map.groupBy([...new Set([...others, ...records])], (moment) => moment.id);
  const groups = [...byTrial.values()].map((some) => some.map(({ value }) => value));
  const range = usualRange(groups, sweep.status.mode);
  const scale = fittedAxis(sweep.metric, range, { ticks: 5 });
  const point = (moment) => ({
    x: time.at(moment.time),
    y: scale.pinned(moment.value),
    symbol: scale.symbol(moment.value),
    id: moment.id,
    text: `<b>Trial ${moment.id}</b>, ${sweep.place(moment.epoch, moment)}<br>${numberText(moment.value)}`,
  });
  const until = records.slice(-1).map((moment) => ({ ...moment, time: sweep.status.now }));
  const line = { color: colour("best"), width: 2.5, shape: "hv" };
  fill(legend, offScaleNote(range.off));
  return chart.draw(
    [
      pointsTrace(others.map(point), { size: 5 }),
      pointsTrace([...records, ...until].map(point), { mode: "lines", line }),
    ],
    {
      xaxis: axis(time.title, { showgrid: false, rangemode: "nonnegative" }),
      yaxis: scale.axis,
      ...marksAt(time.resumes, () => "resumed", chart.captionRoom(time.end)),
    },
  );
}

function milestoneBars(sweep) {
  const { rungs } = sweep.status;
  const most = Math.max(1, ...rungs.map(({ results }) => results));
  return bars(
    rungs.map(({ epoch, results }) => [sweep.place(epoch), results / most, countText(results)]),
  );
}

function leaderboard({ sweep, leaders: { results } }) {
  const digits = digitsToTellApart(results.map(({ value }) => value));
  const rows = results.map(({ trial, value }) => [
    h("dt", {}, trialLink(trial.id, `Trial ${trial.id}`)),
    h("dd", { class: "number" }, numberText(value, digits)),
  ]);
  const title = `Leaders by ${sweep.status.repeats > 1 ? "mean " : ""}${sweep.metric}`;
  return rows.length > 0 && [h("h3", {}, title), h("dl", { class: "pairs" }, rows)];
}

function overviewView() {
  const progress = h("section", { class: "card progress" });
  const [summary, standings] = [h("div", { id: "best" }), h("div", {})];
  const [bestTitle, milestones] = [h("span", {}), h("span", {})];
  const [curves, offer] = [learningCurves(), new WeightsOffer()];
  const [history, legend] = [new Chart("Best value over time", 236), h("p", { class: "legend" })];
  const cards = [
    curves.element,
    card(bestTitle, [], summary, offer.element),
    card("Best value over time", [], history.element, legend),
    card(milestones, muted("trials that reached each"), standings),
  ];
  return {
    elements: [progress, h("div", { class: "split" }, cards)],
    async update(scene) {
      const { sweep, where, leaders } = scene;
      fill(progress, progressSummary(scene));
      fill(bestTitle, where ? "Best trial that matches" : "Best trial");
      fill(summary, bestSummary(scene));
      offer.show(sweep, { where }, leaders);
      fill(milestones, `${capitalised(sweep.status.milestone)}s`);
      fill(standings, milestoneBars(sweep), leaderboard(scene));
      await curves.update(scene);
      await drawBestOverTime(history, legend, scene);
    },
  };
}
