// A sweep as the views see it, made from the answers of dashboard/answers.cc.

// Null in the live page. In a report, everything that there is to ask.
const embedded = JSON.parse(document.getElementById("answers").textContent);

async function ask(question, query = {}) {
  if (embedded) {
    if (question === "sweeps") return embedded.sweeps;
    const about = embedded.about[query.sweep]?.[question];
    const answer = question === "trial" ? about?.[query.trial] : about;
    if (!answer) throw new Error("This report holds no such sweep or trial.");
    return answer;
  }
  const response = await fetch(`api/${question}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The dashboard is not answering, so this may be out of date. Trying again…");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// JSON has no numbers that are not finite, so they come as text.
function metricsFrom(json) {
  const special = { nan: NaN, inf: Infinity, "-inf": -Infinity };
  return new Map(Object.entries(json).map(([name, value]) => [name, special[value] ?? value]));
}

const isMapping = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function flattened(config, prefix = "", leaves = new Map()) {
  for (const [name, value] of Object.entries(config)) {
    if (isMapping(value) && Object.keys(value).length)
      flattened(value, `${prefix}${name}.`, leaves);
    else leaves.set(prefix + name, value);
  }
  return leaves;
}

class Sweep {
  constructor(path, status, history) {
    this.path = path;
    this.status = status;
    this.metric = status.metric;
    history.trials.sort(([a], [b]) => a - b);
    this.trials = history.trials.map(([id, state, reason, epochs, bestEpoch, error, config]) => {
      const orphaned = state === "running" && status.state !== "running";
      if (orphaned) state = epochs > 0 ? "paused" : "pending";
      const parameters = flattened(config);
      return { id, state, reason, epochs, bestEpoch, error, parameters, reports: [], attempts: [] };
    });
    this.readReports(history.reports);
    this.readAttempts(history.attempts);
    this.trials.forEach((trial) => this.judge(trial));
    // Best first; those whose every value is NaN or infinite last; those without one left out.
    this.ranked = this.trials
      .filter((trial) => trial.value !== undefined)
      .sort((a, b) => (a.loss === b.loss ? a.id - b.id : a.loss - b.loss));
    this.best = this.ranked.find((trial) => Number.isFinite(trial.loss));
    this.parameters = this.variedParameters();
  }

  loss(value) {
    if (!Number.isFinite(value)) return Infinity;
    return this.status.mode === "min" ? value : -value;
  }

  readReports(rows) {
    const names = new Set([this.metric]);
    for (const [id, epoch, time, json] of rows) {
      const metrics = metricsFrom(json);
      for (const name of metrics.keys()) names.add(name);
      this.trials[id].reports.push({ id, epoch, time, metrics });
    }
    this.metrics = [...names];
  }

  readAttempts(rows) {
    this.began = Infinity;
    for (const [id, number, slot, fromEpoch, started, ended, cause, error] of rows) {
      this.trials[id].attempts.push({ id, number, slot, fromEpoch, started, ended, cause, error });
      this.began = Math.min(this.began, started);
    }
  }

  // A trial's metrics are those of its best epoch, or failing that of its last.
  judge(trial) {
    trial.reports.sort((a, b) => a.epoch - b.epoch);
    const epoch = trial.bestEpoch ?? trial.epochs;
    trial.metrics = trial.reports.find((report) => report.epoch === epoch)?.metrics ?? new Map();
    trial.value = trial.metrics.get(this.metric);
    trial.loss = trial.bestEpoch === null ? Infinity : this.loss(trial.value);
  }

  secondsOf(attempt) {
    return Math.max(0, (attempt.ended ?? this.status.now) - attempt.started);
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
    const declared = new Map(this.status.parameters.map((entry) => [entry.name, entry]));
    const varied = [...seen].filter(([name, values]) => values.size > 1 || declared.has(name));
    return varied.map(([name, values]) => {
      const { log = false, choice = true } = declared.get(name) ?? {};
      const numeric = [...values.values()].every((value) => typeof value === "number");
      if (numeric && !choice) return { name, log };
      const levels = [...values.keys()].sort(numeric ? (a, b) => a - b : undefined);
      return { name, log: false, levels, numeric };
    });
  }

  // What a name in a filter means, as for `rung trials --where`.
  lookUp(trial, name) {
    const own = { trial: "id", state: "state", epochs: "epochs", best_epoch: "bestEpoch" };
    if (Object.hasOwn(own, name)) return trial[own[name]];
    for (const [values, prefix] of [
      [trial.parameters, /^config\./],
      [trial.metrics, /^metrics\./],
    ]) {
      const key = values.has(name) ? name : name.replace(prefix, "");
      if (values.has(key)) return values.get(key);
    }
    return undefined;
  }
}
