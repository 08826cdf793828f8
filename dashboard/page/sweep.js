// A sweep as the views see it, made from the answers of dashboard/answers.cc.

import { variedParameters } from "./parameters.js";
import { counted } from "./text.js";
import { compareValues } from "./values.js";

// JSON has no numbers that are not finite, so they come as text.
const NOT_FINITE = { nan: NaN, inf: Infinity, "-inf": -Infinity };

export function metricsFrom(json = {}) {
  const numberFrom = (value) => (typeof value === "string" ? NOT_FINITE[value] : value);
  return new Map(Object.entries(json).map(([name, value]) => [name, numberFrom(value)]));
}

export const lossOf = (value, mode) =>
  !Number.isFinite(value) ? Infinity : mode === "max" ? -value : value;

export const runTimeOf = ({ runs }) => runs.reduce((sum, run) => sum + run.ended - run.started, 0);

export class Sweep {
  constructor(path, status, history) {
    this.path = path;
    this.status = status;
    this.metric = status.metric;
    this.unit = status.report_every ? "step" : "epoch";
    // Whether ranking goes by more than each trial's best value, as with constraints or repeats.
    this.hasRules = !status.is_plain;
    this.readTrials(history.trials);
    this.readReports(history.reports);
    for (const attempt of history.attempts) this.trials[attempt.id].attempts.push(attempt);
    this.readContenders(history.contenders);
    this.parameters = variedParameters(this.trials, [...history.asked, ...status.parameters]);
    this.parameterNames = new Set(this.trials.flatMap((trial) => [...trial.parameters.keys()]));
    // By configuration, in the order of their repeats.
    this.repeats = Map.groupBy(this.trials, (trial) => trial.configuration);
  }

  // A trial has the fields of storage/catalog/history.h, and more.
  readTrials(rows) {
    const valuesIn = (text) => new Map(Object.entries(JSON.parse(text)));
    this.trials = rows.map((row) => ({
      ...row,
      stored: row,
      excluded: Boolean(row.excluded),
      parameters: valuesIn(row.config),
      notes: valuesIn(row.notes),
      reports: [],
      attempts: [],
    }));
    for (const trial of this.trials) trial.parent = this.trials[trial.parent];
  }

  // A trial's `metrics` and `value` are those of its best epoch, or failing that of its last.
  readReports(rows) {
    const names = new Set(this.status.objectives.map(({ metric }) => metric));
    this.steps = new Map();
    for (const [id, epoch, step, time, json] of rows) {
      if (this.status.report_every) this.steps.set(`${id} ${epoch}`, step);
      const metrics = metricsFrom(json);
      for (const name of metrics.keys()) names.add(name);
      this.trials[id].reports.push({ id, epoch, time, metrics });
    }
    this.metrics = [...names];
    for (const trial of this.trials) {
      trial.reports.sort((a, b) => a.epoch - b.epoch);
      const epoch = trial.bestEpoch ?? trial.epochs;
      trial.metrics = trial.reports.find((report) => report.epoch === epoch)?.metrics ?? new Map();
      trial.value = trial.metrics.get(this.metric);
    }
  }

  // A contender is a trial with a result, or with repeats a configuration. One that is not settled
  // has epochs or repeats missing, and ranks after those that are.
  readContenders(rows) {
    this.contenders = rows.map(({ trials, value, maturity, mean, deviation }, index) => ({
      place: index + 1,
      trials: trials.map((id) => this.trials[id]),
      value,
      maturity: maturity ?? Number.MAX_SAFE_INTEGER,
      isSettled: maturity === undefined,
      metrics: mean ? metricsFrom(mean) : this.trials[trials[0]].metrics,
      deviations: metricsFrom(deviation),
    }));
    for (const contender of this.contenders) {
      for (const trial of contender.trials) trial.contender = contender;
    }
    const rest = this.trials.filter((trial) => !trial.contender);
    rest.sort(
      (a, b) => a.excluded - b.excluded || compareValues(this.loss(a.value), this.loss(b.value)),
    );
    // Every trial, best first.
    this.ranked = [...this.contenders.flatMap((contender) => contender.trials), ...rest];
  }

  // "min" or "max", if the sweep says which way is better.
  modeOf(metric) {
    const { objectives, tracked } = this.status;
    return [...objectives, ...tracked].find((each) => each.metric === metric)?.mode;
  }

  loss(value, metric = this.metric) {
    return lossOf(value, this.modeOf(metric));
  }

  // What to call the values that contenders rank by, which with repeats are means.
  rankedName(metric = this.metric) {
    return this.status.repeats > 1 ? `mean ${metric}` : metric;
  }

  breaksConstraints(trial) {
    const { constraints } = this.status;
    return constraints.length > 0 && trial.bestEpoch === null && Number.isFinite(trial.value);
  }

  isBaseline(trial) {
    return Boolean(this.status.baseline) && trial.configuration === 0;
  }

  // With repeats, the best of them.
  get baseline() {
    return this.ranked.find((trial) => this.isBaseline(trial));
  }

  isSlow(trial) {
    return this.status.slow.some((each) => each.trial === trial.id);
  }

  // Of some contenders, those with the best value of a metric. Only those that have come furthest
  // compete, as in the ranking. None if the sweep does not say which way is better.
  bestBy(metric, contenders) {
    const furthest = contenders.reduce((most, { maturity }) => Math.max(most, maturity), 0);
    const rivals = contenders.filter(({ maturity }) => maturity === furthest);
    const loss = (contender) => this.loss(contender.metrics.get(metric), metric);
    const least = rivals.reduce((low, each) => Math.min(low, loss(each)), Infinity);
    return rivals.filter((each) => this.modeOf(metric) && least < Infinity && loss(each) === least);
  }

  // How a contender has trained less than `leader`, or "" if it has not.
  shortfall(contender, leader) {
    const length = ({ trials }) => Math.max(...trials.map((t) => this.reached(t.epochs, t)));
    if (length(contender) < length(leader) && !contender.trials.some(ranToEnd)) {
      return `only ${counted(length(contender), this.unit)}`;
    }
    const [own, other] = [contender, leader].map(({ trials }) => trials.length);
    return own < other ? `only ${counted(own, "repeat")}` : "";
  }

  // How far a trial had come at an epoch, in the sweep's unit. Without a report, where one is due.
  reached(epoch, trial) {
    const { report_every: every, max_steps: most } = this.status;
    if (!every) return epoch;
    const last = Math.ceil(most / every);
    const due = epoch < last ? epoch * every : most + (epoch - last) * every;
    return this.steps.get(`${trial?.id} ${epoch}`) ?? due;
  }

  place(epoch, trial) {
    return `${this.unit} ${this.reached(epoch, trial)}`;
  }

  // The stretches that lead to a trial's `epoch`: each is {trial, from, to}, and `from` is the epoch
  // whose checkpoint it began with. Without a parent there is one.
  lineage(trial, epoch = trial.epochs) {
    const line = [];
    for (let to = epoch; trial; to = trial.bornAt, trial = trial.parent) {
      line.unshift({ trial, from: trial.bornAt, to });
    }
    return line;
  }

  secondsOf(attempt) {
    return Math.max(0, (attempt.ended ?? this.status.now) - attempt.started);
  }

  // The seconds for which the sweep had run by then. The time between its runs does not count.
  runTimeAt(time) {
    const part = ({ started, ended }) => Math.max(0, Math.min(time, ended) - started);
    return this.status.runs.reduce((sum, run) => sum + part(run), 0);
  }
}

export const hasOutcome = (trial) => trial.value !== undefined || trial.state === "failed";

export const hasNoValue = (trial) => hasOutcome(trial) && !Number.isFinite(trial.value);

// It went as far as it was meant to, and was not cut off.
export const ranToEnd = (trial) => trial.state === "completed" || trial.reason === "patience";

export const mayTrainOn = (trial) => ["pending", "running", "paused"].includes(trial.state);

export const failedOrDiverged = (trial) => trial.state === "failed" || hasNoValue(trial);

// The contenders that any of these trials belongs to, in the order of the trials.
export const contendersOf = (trials) => [
  ...new Set(trials.map((t) => t.contender).filter(Boolean)),
];
