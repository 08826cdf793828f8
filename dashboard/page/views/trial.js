// One trial: its curves, configuration, attempts, checkpoints and logs.

import { link, route } from "../address.js";
import { ascending } from "../charts/axes.js";
import { Multiples } from "../charts/chart.js";
import { curvesByMetric } from "../charts/curves.js";
import { askIfAble, embedded } from "../connection.js";
import { Downloads, WeightsOffer } from "../downloads.js";
import {
  card,
  errorText,
  fill,
  h,
  muted,
  nothing,
  pairs,
  trialBadge,
  warning,
} from "../elements.js";
import { stopAndExcludeButtons, varyButton } from "../steering.js";
import { metricsFrom } from "../sweep.js";
import { table } from "../tables.js";
import { bytesText, counted, countText, dateText, durationText, logText, words } from "../text.js";
import { numberText } from "../values.js";
import { scheduleTable } from "./ancestry.js";
import { repeatsSummary } from "./repeats.js";

function attemptsTable(sweep, trial) {
  const columns = [
    { title: "attempt", cell: (attempt) => attempt.number },
    { title: "slot", cell: (attempt) => attempt.slot },
    trial.attempts.some(({ gpus }) => gpus) && [
      { title: "GPUs", cell: (attempt) => attempt.gpus },
      {
        title: "GPU memory",
        number: true,
        cell: (a) => a.peakGpuMemory > 0 && bytesText(a.peakGpuMemory),
      },
    ],
    { title: `from ${sweep.unit}`, number: true, cell: (a) => sweep.reached(a.fromEpoch, trial) },
    { title: "started", cell: (attempt) => dateText(attempt.started) },
    { title: "time", number: true, cell: (attempt) => durationText(sweep.secondsOf(attempt)) },
    {
      title: "ending",
      cell: (attempt) => [words(attempt.cause ?? "none yet"), errorText(attempt.error)],
    },
  ];
  return trial.attempts.length > 0
    ? table(columns.flat().filter(Boolean), trial.attempts)
    : nothing("It has not started.");
}

function checkpointsTable(sweep, trial, checkpoints, downloads) {
  if (checkpoints.length === 0) return nothing("None are kept.");
  const value = (kept) => numberText(metricsFrom(kept.metrics).get(sweep.metric));
  const links = ({ epoch, weights }) => {
    const query = { sweep: sweep.path, trial: trial.id, epoch };
    return [
      weights && [downloads.link("weights", query, "weights"), ", "],
      downloads.link("folder", query, "folder"),
    ];
  };
  const columns = [
    { title: sweep.unit, cell: (kept) => sweep.reached(kept.epoch, trial) },
    { title: sweep.metric, number: true, cell: value },
    { title: "size", number: true, cell: (kept) => bytesText(kept.bytes) },
    !embedded && !trial.excluded && { title: "download", cell: links },
    { title: "folder", cell: (kept) => h("code", {}, kept.folder) },
  ];
  return table(columns.filter(Boolean), checkpoints, { keyOf: ({ epoch }) => epoch });
}

// `printed` is a FailureOutput, of dashboard/failure_output.h.
function errorDetails(trial, printed) {
  const text = logText(printed?.text ?? "");
  return [
    h("pre", { class: "error" }, trial.error),
    text && [
      h("h3", {}, printed.is_traceback ? "Traceback" : "The last that it printed"),
      h("pre", { tabindex: 0 }, text),
    ],
  ];
}

// A log that was scrolled to its end follows it, and any other stays where it was. One in which
// something is selected is not updated, since that may remove its first lines.
function fillLogs(parent, trial, logs) {
  const whole = h("code", {}, `rung logs DIR ${trial.id}`);
  if (!logs) return fill(parent, nothing("Not in this report; see ", whole));
  if (logs.length === 0) return fill(parent, nothing("It printed nothing."));
  const boxes = () => [...parent.querySelectorAll("pre")];
  const selection = getSelection();
  const isSelected = (box) => !selection.isCollapsed && selection.containsNode(box, true);
  if (boxes().some(isSelected)) return;
  const held = boxes().filter((box) => box.scrollTop + box.clientHeight < box.scrollHeight - 4);
  const sections = logs.map(({ attempt, rank, text, skipped }) => {
    const title = [
      `Attempt ${attempt}, rank ${rank}`,
      skipped > 0 && ` (after the first ${bytesText(skipped)})`,
    ];
    const key = { "data-key": `${attempt} ${rank}` };
    return h("div", key, h("h3", {}, title), h("pre", { tabindex: 0 }, logText(text)));
  });
  fill(parent, sections);
  for (const box of boxes().filter((each) => !held.includes(each)))
    box.scrollTop = box.scrollHeight;
}

function trialHeading(scene, trial) {
  const { sweep, matching, best } = scene;
  const facts = [
    counted(sweep.reached(trial.epochs, trial), sweep.unit),
    trial.reason && (trial.reason === "requested" ? "on request" : words(trial.reason)),
    sweep.status.repeats > 1 && `repeat ${trial.repeat} of configuration ${trial.configuration}`,
    trial.parent && `child of trial ${trial.parent.id}`,
    trial.contender &&
      `number ${countText(trial.contender.place)} of ${countText(sweep.contenders.length)} by ${sweep.metric}`,
  ];
  const pair = best && { view: "compare", compare: [best.trial.id, trial.id].join() };
  const ids = matching.map(({ id }) => id).sort(ascending);
  const step = (id, text) =>
    id !== undefined && link({ trial: id }, text, { "data-key": `step ${text}` });
  const links = [
    best && best.trial !== trial && link(pair, "Compare with the best"),
    step(
      ids.findLast((id) => id < trial.id),
      "← Previous",
    ),
    step(
      ids.find((id) => id > trial.id),
      "Next →",
    ),
    varyButton(sweep, trial),
    stopAndExcludeButtons(sweep, [trial]),
  ];
  const about = muted(trialBadge(scene, trial), " · ", facts.filter(Boolean).join(" · "));
  return [
    h("h2", { class: "heading" }, `Trial ${trial.id} `, about),
    h("div", { class: "controls" }, links),
  ];
}

function trialResult({ sweep, leaders }, trial, { results: [result], notes }) {
  let caption = `No finite ${sweep.metric}`;
  if (result) {
    const which = sweep.status.by_last ? "last" : "best";
    caption = `At its ${which} ${sweep.unit}, ${sweep.reached(result.epoch, trial)}`;
  } else if (trial.excluded) {
    caption = "Excluded, so these count for nothing";
  } else if (sweep.breaksConstraints(trial)) {
    caption = `No ${sweep.unit} meets ${sweep.status.constraints.map(({ text }) => text).join(" and ")}. At its last:`;
  } else if (trial.bestEpoch !== null) {
    caption = "At its best, of which no intact weights are left";
  }
  return [
    notes.filter((note) => !leaders.notes.includes(note)).map(warning),
    h("h3", {}, caption),
    pairs(result?.metrics ?? trial.metrics),
    sweep.status.repeats > 1 && repeatsSummary(sweep, trial),
    trial.notes.size > 0 && [h("h3", {}, "Notes"), pairs(trial.notes)],
  ];
}

// The trial's result as `rung best --trial` has it, or where that is not known, as the catalog does.
function ownResult(trial, answer) {
  if (!answer) {
    const { bestEpoch: epoch, metrics } = trial;
    return {
      results: epoch === null || trial.excluded ? [] : [{ trial, epoch, metrics }],
      notes: [],
    };
  }
  const own = ({ epoch, metrics }) => ({ trial, epoch, metrics: metricsFrom(metrics) });
  return { ...answer, results: answer.results.map(own) };
}

export function trialView() {
  const divs = Array.from({ length: 7 }, () => h("div", {}));
  const [error, config, result, schedule, attempts, checkpoints, logs] = divs;
  const [heading, multiples] = [h("div", { class: "row" }), new Multiples(200)];
  const offer = new WeightsOffer();
  const downloads = new Downloads((...saved) => offer.holdProgram(...saved));
  const [failure, ancestry] = [
    card("Error", [], error),
    card("Schedule", muted("up to its result"), schedule),
  ];
  [failure.id, logs.id, failure.hidden, ancestry.hidden] = ["failure", "logs", true, true];
  const left = [
    card("Attempts", [], attempts),
    card("Checkpoints", [], checkpoints, downloads.outcome),
    card("Logs", [], logs),
  ];
  const right = [
    card("Configuration", [], config),
    ancestry,
    card("Result", [], result, offer.element),
  ];
  const columns = [left, right].map((cards) => h("div", { class: "stack" }, cards));
  return {
    elements: [heading, failure, multiples.element, h("div", { class: "split" }, columns)],
    async update(scene) {
      const { sweep, best } = scene;
      const trial = sweep.trials[Number(route().trial)];
      if (!trial) throw new Error(`There is no trial ${route().trial}.`);
      const details = await askIfAble("trial", { sweep: sweep.path, trial: trial.id });
      const own = ownResult(trial, details?.result);
      [failure.hidden, ancestry.hidden] = [!trial.error, !trial.parent];
      fill(heading, trialHeading(scene, trial));
      fill(config, trial.parameters.size ? pairs(trial.parameters, 8) : nothing("It has none."));
      fill(schedule, trial.parent && scheduleTable(sweep, trial, own.results[0]?.epoch));
      fill(attempts, attemptsTable(sweep, trial));
      fill(result, trialResult(scene, trial, own));
      offer.show(sweep, { trial: trial.id }, own);
      if (details || !error.firstChild) fill(error, errorDetails(trial, details?.before_error));
      if (details) {
        fill(checkpoints, checkpointsTable(sweep, trial, details.checkpoints, downloads));
        fillLogs(logs, trial, details.logs);
      }

      const isBest = trial === best?.trial;
      const subject = { trial, kind: isBest ? "best" : "accent", name: `trial ${trial.id}` };
      const rivals = [
        sweep.baseline !== best?.trial && {
          trial: sweep.baseline,
          kind: "green",
          name: "baseline",
        },
        { trial: best?.trial, kind: "best", name: "best trial" },
      ].filter((rival) => rival.trial && rival.trial !== trial);
      await multiples.show(curvesByMetric(sweep, [subject], rivals));
    },
  };
}
