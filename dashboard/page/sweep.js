// A sweep as the views see it, made from the answers of dashboard/answers.cc.

// JSON has no numbers that are not finite, so they come as text.
function metricsFrom(json = {}) {
  const special = { nan: NaN, inf: Infinity, "-inf": -Infinity };
  return new Map(Object.entries(json).map(([name, value]) => [name, special[value] ?? value]));
}

const isMapping = (value) => value?.__proto__ === Object.prototype;

function flattened(config, prefix = "", leaves = new Map()) {
  for (const [name, value] of Object.entries(config)) {
    if (isMapping(value) && Object.keys(value).length) {
      flattened(value, `${prefix}${name}.`, leaves);
    } else {
      leaves.set(prefix + name, value);
    }
  }
  return leaves;
}

const runTimeOf = ({ runs }) => runs.reduce((sum, run) => sum + run.ended - run.started, 0);

class Sweep {
  constructor(path, status, history) {
    this.path = path;
    this.status = status;
    this.metric = status.metric;
    this.unit = status.report_every ? "step" : "epoch";
    this.steps = new Map(history.steps.map(([id, epoch, step]) => [`${id} ${epoch}`, step]));
    // Whether more decides what is best than the best value in any epoch.
    this.hasRules = history.standings !== null;
    this.readTrials(history);
    this.readReports(history.reports);
    for (const [id, number, slot, fromEpoch, started, ended, cause, error] of history.attempts) {
      this.trials[id].attempts.push({ id, number, slot, fromEpoch, started, ended, cause, error });
    }
    this.rank(history.standings ?? this.plainStandings());
    this.parameters = this.variedParameters();
  }

  readTrials({ trials, origins, notes }) {
    trials.sort(([a], [b]) => a - b);
    this.trials = trials.map(([id, state, reason, epochs, bestEpoch, error, configText]) => {
      const orphaned = state === "running" && this.status.state !== "running";
      if (orphaned) state = epochs > 0 ? "paused" : "pending";
      const parameters = flattened(JSON.parse(configText));
      const origin = { configuration: id, repeat: 0, parent: undefined, bornAt: 0 };
      const later = { notes: new Map(), notesText: "{}", reports: [], attempts: [] };
      return {
        id,
        state,
        reason,
        epochs,
        bestEpoch,
        error,
        configText,
        parameters,
        ...origin,
        ...later,
      };
    });
    for (const [id, configuration, repeat, parentId, epoch] of origins) {
      const parent = this.trials[parentId];
      Object.assign(this.trials[id], { configuration, repeat, parent, bornAt: parent ? epoch : 0 });
    }
    for (const [id, notesText] of notes) {
      Object.assign(this.trials[id], { notesText, notes: flattened(JSON.parse(notesText)) });
    }
  }

  // A trial's `metrics` and `value` are those of its best epoch, or failing that of its last.
  readReports(rows) {
    const names = new Set(this.status.objectives.map(({ metric }) => metric));
    for (const [id, epoch, time, json] of rows) {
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

  plainStandings() {
    return this.trials
      .filter((trial) => trial.bestEpoch !== null)
      .sort((a, b) => this.loss(a.value) - this.loss(b.value) || a.id - b.id)
      .map((trial) => ({ trials: [trial.id], value: trial.value, maturity: null }));
  }

  // A contender is a trial with a result, or with repeats a configuration. One that is not settled
  // has epochs or repeats missing, and ranks after those that are.
  rank(standings) {
    this.contenders = standings.map(({ trials, value, maturity, mean, deviation }, index) => ({
      place: index + 1,
      trials: trials.map((id) => this.trials[id]),
      value,
      maturity: maturity ?? Number.MAX_SAFE_INTEGER,
      isSettled: maturity === null,
      metrics: mean ? metricsFrom(mean) : this.trials[trials[0]].metrics,
      deviations: metricsFrom(deviation),
    }));
    for (const contender of this.contenders) {
      for (const trial of contender.trials) trial.contender = contender;
    }
    const rest = this.trials.filter((trial) => !trial.contender);
    rest.sort((a, b) => compareValues(this.loss(a.value), this.loss(b.value)));
    // Every trial, best first.
    this.ranked = [...this.contenders.flatMap((contender) => contender.trials), ...rest];
  }

  // "min" or "max", if the sweep says which way is better.
  modeOf(metric) {
    const { objectives, tracked } = this.status;
    return [...objectives, ...tracked].find((each) => each.metric === metric)?.mode;
  }

  loss(value, metric = this.metric) {
    if (!Number.isFinite(value)) return Infinity;
    return this.modeOf(metric) === "max" ? -value : value;
  }

  breaksConstraints(trial) {
    const { constraints } = this.status;
    return constraints.length > 0 && trial.bestEpoch === null && Number.isFinite(trial.value);
  }

  // How far a trial had come at an epoch, in the sweep's unit. Without one, where a report is due.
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

  // Each is {name, log}, with `levels`, the texts of its values in order, unless it is a quantity.
  variedParameters() {
    const seen = new Map();
    for (const trial of this.trials) {
      for (const [name, value] of trial.parameters) {
        if (!seen.has(name)) seen.set(name, new Map());
        seen.get(name).set(exactText(value), value);
      }
    }
    this.parameterNames = new Set(seen.keys());
    const declared = new Map(this.status.parameters.map((entry) => [entry.name, entry]));
    // A choice among mappings shows as their keys.
    const isDeclared = (name) =>
      [...declared.keys()].some((each) => `${name}.`.startsWith(`${each}.`));
    const varied = [...seen].filter(([name, values]) => values.size > 1 || isDeclared(name));
    return varied.map(([name, values]) => {
      const { log = false, choice = true } = declared.get(name) ?? {};
      const numeric = [...values.values()].every((value) => typeof value === "number");
      const digits = digitsFor(values.values());
      if (numeric && !choice) return { name, log, digits };
      const levels = [...values.keys()].sort(numeric ? (a, b) => a - b : undefined);
      return { name, log: false, digits, levels, numeric };
    });
  }
}

// Whether it came to grief: it failed, or its result is not a finite number.
const isLost = (trial) =>
  trial.state === "failed" || (trial.value !== undefined && !Number.isFinite(trial.value));

// The contenders that any of these trials belongs to, in the order of the trials.
const contendersOf = (trials) => [...new Set(trials.map((t) => t.contender).filter(Boolean))];
