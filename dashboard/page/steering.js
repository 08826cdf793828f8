// The buttons that change a sweep, as `rung stop`, `exclude`, `add` and `set` do. A report has none,
// and nor has a dashboard that was started with --read-only.

import { trialLink } from "./address.js";
import { post } from "./connection.js";
import { field, fieldRows, openDialog } from "./dialog.js";
import { h, muted } from "./elements.js";
import { storedSpelling } from "./filter.js";
import { mayTrainOn } from "./sweep.js";
import { counted, sentence } from "./text.js";
import { exactText } from "./values.js";

// What this page last did, until the user goes elsewhere.
let latest;
addEventListener("hashchange", () => {
  latest = undefined;
});

async function send(action, sweep, command) {
  latest = { action, ...(await post(action, sweep, command)) };
  dispatchEvent(new Event("steered"));
}

export function latestChange({ status }) {
  if (!latest) return false;
  const { action, text, trials } = latest;
  const isWaiting =
    ["add", "set"].includes(action) && !["running", "finished"].includes(status.state);
  const isSpent = action === "set" && status.drawn >= status.to_draw && !status.breeds;
  return h(
    "p",
    { class: "warning done", role: "status" },
    text ? `${sentence(text)}. ` : "Nothing had to change. ",
    action === "add" && [trialLink(trials[0], `Open trial ${trials[0]}`), ". "],
    isSpent && `The sweep has drawn all its ${counted(status.to_draw, "trial")}. `,
    isWaiting && ["The sweep is not running. To continue: ", h("code", {}, "rung resume DIR")],
  );
}

function button(sweep, text, dialog) {
  const attributes = { onclick: () => openDialog(dialog()), "data-key": `steer ${text}` };
  return Boolean(sweep.status.can_steer) && h("button", attributes, text);
}

// For those of the trials to which each applies.
export function stopAndExcludeButtons(sweep, trials) {
  const repeats = sweep.status.repeats > 1 ? " The same goes for the other repeats." : "";
  const offer = (verb, applies, effect, action, more) => {
    const ids = trials.filter(applies).map(({ id }) => id);
    const dialog = () => ({
      title: `${verb} trial${ids.length > 1 ? "s" : ""} ${ids.join(", ")}?`,
      content: h("p", {}, effect),
      verb,
      submit: () => send(action, sweep, { trials: ids, ...more }),
    });
    return ids.length > 0 && button(sweep, verb, dialog);
  };
  return [
    offer(
      "Stop",
      mayTrainOn,
      "A trial that is stopped trains no further, and keeps its results and weights.",
      "stop",
    ),
    offer(
      "Exclude",
      (trial) => !trial.excluded,
      `An excluded trial stops for good, and leaves every ranking and what the search knows.${repeats}`,
      "exclude",
      { undo: false },
    ),
    offer("Take back", (trial) => trial.excluded, `Its results count again.${repeats}`, "exclude", {
      undo: true,
    }),
  ];
}

// As YAML, in which only a plain word needs no quotes.
function spelling(trial, name) {
  const value = trial.parameters.get(name);
  if (value === undefined) return "";
  const isWord = typeof value === "string" && /^(?!(true|false|null)$)[a-z][\w./-]*$/i.test(value);
  return isWord ? value : storedSpelling(trial.stored.config, name);
}

function optionsOf(sweep, { name, levels = [] }) {
  const has = (level) => (t) =>
    t.parameters.has(name) && exactText(t.parameters.get(name)) === level;
  return levels.map((level) => spelling(sweep.trials.find(has(level)), name));
}

export function varyButton(sweep, trial) {
  return button(sweep, "Vary", () => {
    const constants = [...trial.parameters.keys()]
      .filter((name) => !sweep.parameters.some((each) => each.name === name))
      .map((name) => ({ name }));
    const rows = [...sweep.parameters, ...constants]
      .filter(({ name }) => !sweep.status.derived.includes(name))
      .map((each) => [
        each.name,
        field(each.name, spelling(trial, each.name), optionsOf(sweep, each)),
      ]);
    const values = () =>
      rows.filter(([, box]) => box.isEdited()).map(([name, box]) => [name, filledIn(name, box)]);
    return {
      title: `Vary trial ${trial.id}`,
      content: [
        muted(
          "The new trial is next in line, and trains in full from the start. Its values may lie outside the space.",
        ),
        fieldRows(rows),
      ],
      verb: "Add trial",
      submit: () => send("add", sweep, { from: trial.id, values: Object.fromEntries(values()) }),
    };
  });
}

// YAML would read an empty box as null.
function filledIn(name, box) {
  if (!box.text()) throw new Error(`Give a value for ${name}.`);
  return box.text();
}

const trialsName = ({ repeats }) => (repeats > 1 ? "configurations" : "trials");

// Each row is [key, name, ...fields]. Only those that differ from the sweep's are sent.
function settingsDialog(sweep, { title, note, rows, fixed = [] }) {
  const assignment = ([key, name, ...boxes]) => {
    const texts = boxes.map((box) => filledIn(name, box));
    return `${key}=${texts.length > 1 ? `[${texts.join(", ")}]` : texts[0]}`;
  };
  const differs = ([key, , ...boxes]) =>
    key === "trials"
      ? boxes[0].text() !== String(sweep.status.to_draw)
      : boxes.some((box) => box.isEdited());
  const submit = async () => {
    const assignments = [...fixed, ...rows.filter(differs).map(assignment)];
    if (assignments.length > 0) await send("set", sweep, { assignments });
  };
  const content = [muted(note), fieldRows(rows.map((row) => row.slice(1)))];
  return { title, content, verb: "Apply", submit };
}

function trialsRow({ status }, count) {
  const name = `${trialsName(status)} to draw`;
  return ["trials", name, field(name, count)];
}

export function settingsButton(sweep) {
  const { parameters, breeds, to_draw, drawn } = sweep.status;
  const ranges = parameters.filter(({ key }) => key);
  const rangeRow = ({ name, key, bounds: [low, high] }) => {
    // Ranges under different options of a choice may share a name.
    const title = ranges.filter((each) => each.name === name).length > 1 ? key : name;
    return [key, title, field(`${title} from`, low), field(`${title} to`, high)];
  };
  const dialog = () =>
    settingsDialog(sweep, {
      title: "Change the search",
      note: `It has drawn ${drawn} so far. Those keep their values and their results.`,
      // A population has a fixed size.
      rows: [...(breeds ? [] : [trialsRow(sweep, to_draw)]), ...ranges.map(rangeRow)],
    });
  return (!breeds || ranges.length > 0) && button(sweep, "Change the search", dialog);
}

// How many trials to draw in all after a range is widened. A grid grows by itself.
export const trialsAfterWidening = ({ is_grid, drawn, to_draw }) =>
  is_grid ? undefined : Math.max(drawn + Math.floor(drawn / 2), to_draw);

// `assignments` are those of the sweep's advice.
export function widenButton(sweep, assignments) {
  const count = trialsAfterWidening(sweep.status);
  return button(sweep, "Widen", () =>
    settingsDialog(sweep, {
      title: "Look beyond the range",
      note: `This sets ${assignments.join(" and ")}.`,
      rows: count ? [trialsRow(sweep, count)] : [],
      fixed: assignments,
    }),
  );
}
