// What a sweep's results say of its settings, and what the user has changed so far.

import { trialLink } from "../address.js";
import { h, muted } from "../elements.js";
import { trialsAfterWidening, widenButton } from "../steering.js";
import { dateText, sentence } from "../text.js";

const command = (text) => h("pre", { tabindex: 0 }, text);
const shellQuoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

function rangeAdvice(sweep, ranges) {
  const crowding = ({ parameter, end }) =>
    h(
      "p",
      {},
      `The good trials crowd the ${end === "high" ? "upper" : "lower"} end of ${parameter}.`,
    );
  const assignments = ranges.map(({ set }) => set);
  const count = trialsAfterWidening(sweep.status);
  const options = [
    ...assignments.map((set) => `--set ${shellQuoted(set)}`),
    count && `--trials ${count}`,
  ];
  return [
    h("div", { class: "row" }, h("div", {}, ranges.map(crowding)), widenButton(sweep, assignments)),
    command(`rung resume DIR ${options.filter(Boolean).join(" ")}`),
  ];
}

function lengthAdvice(sweep, { trial, epochs }) {
  const finding = `The best trials were still improving at ${sweep.place(epochs)}. `;
  if (sweep.status.is_open_ended) return h("p", {}, finding, "Have the script train for longer.");
  return [
    h("p", {}, finding, "To train ", trialLink(trial, `trial ${trial}`), " on:"),
    command(`rung resume DIR --trial ${trial} --${sweep.unit}s ${sweep.reached(2 * epochs)}`),
  ];
}

export function adviceSummary(sweep) {
  const kinds = Map.groupBy(sweep.status.advice, ({ kind }) => kind);
  return [
    kinds.has("range") && rangeAdvice(sweep, kinds.get("range")),
    kinds.get("epochs")?.map((each) => lengthAdvice(sweep, each)),
  ];
}

export function changesSummary({ status }) {
  const line = ({ time, text }) => h("p", {}, muted(dateText(time)), " ", sentence(text));
  return status.changes.toReversed().map(line);
}
