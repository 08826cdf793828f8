// Every trial, sortable, a page at a time.

import { amend, link, route, trialLink } from "../address.js";
import { card, errorText, fill, h, muted, nothing, trialBadge } from "../elements.js";
import { metricName } from "../filter.js";
import { stopAndExcludeButtons } from "../steering.js";
import {
  compareBox,
  comparedIds,
  parameterColumns,
  sortedRows,
  table,
  valueColumn,
} from "../tables.js";
import { counted, durationText } from "../text.js";
import { digitsFor, digitsToTellApart } from "../values.js";

const PAGE_ROWS = 100;

// Enough to tell the leaders apart, however far off the worst trials are.
function digitsOf(sweep, read) {
  const leading = sweep.ranked.slice(0, 10).map(read);
  return Math.min(8, Math.max(digitsFor(sweep.trials.map(read)), digitsToTellApart(leading)));
}

function metricColumn(sweep, name) {
  const read = (trial) => trial.metrics.get(name);
  const options = {
    digits: digitsOf(sweep, read),
    isMoreBetter: sweep.modeOf(name) === "max",
  };
  return valueColumn(`metrics.${name}`, metricName(sweep, name), read, options);
}

function originColumns(sweep) {
  const { status, metric } = sweep;
  const parent = valueColumn("parent", "parent", (trial) => trial.parent?.id);
  const meanOf = (trial) => trial.contender?.value;
  const mean = valueColumn("mean", `mean ${metric}`, meanOf, { digits: digitsOf(sweep, meanOf) });
  return [
    status.repeats && [
      { ...mean, isMoreBetter: status.mode === "max" },
      valueColumn("configuration", "configuration", (trial) => trial.configuration),
      valueColumn("repeat", "repeat", (trial) => trial.repeat),
    ],
    status.breeds && { ...parent, cell: (trial) => trial.parent && trialLink(trial.parent.id) },
  ];
}

function trialColumns(scene) {
  const { sweep, best } = scene;
  const secondsOf = (trial) => trial.attempts.reduce((sum, a) => sum + sweep.secondsOf(a), 0);
  const [own, ...others] = sweep.metrics.map((name) => metricColumn(sweep, name));
  const rank = valueColumn("rank", "rank", (trial) => trial.contender?.place);
  const unranked = (trial) => sweep.breaksConstraints(trial) && muted("breaks a constraint");
  const columns = [
    {
      key: "trial",
      title: "trial",
      read: (trial) => trial.id,
      cell: (trial) => [compareBox(trial), trialLink(trial.id)],
    },
    {
      ...own,
      // An excluded trial's value is shown, but has no place in the order.
      read: (t) => (t.excluded ? undefined : own.read(t)),
      cell: (t) =>
        h(t.excluded ? "s" : "b", { class: t === best?.trial && "highlight" }, own.cell(t)),
    },
    sweep.hasRules && { ...rank, cell: (trial) => unranked(trial) || rank.cell(trial) },
    { key: "state", title: "state", read: (t) => t.state, cell: (t) => trialBadge(scene, t) },
    valueColumn("epochs", `${sweep.unit}s`, (trial) => sweep.reached(trial.epochs, trial)),
    originColumns(sweep),
    parameterColumns(sweep),
    others,
    { ...valueColumn("time", "time", secondsOf), cell: (t) => durationText(secondsOf(t)) },
    sweep.trials.some((trial) => trial.error) && {
      key: "error",
      title: "error",
      read: (trial) => trial.error || null,
      cell: (trial) => errorText(trial.error),
    },
  ];
  return columns.flat(2).filter(Boolean);
}

export function trialsView() {
  const [body, controls] = [h("div", {}), h("div", { class: "controls" })];

  function update(scene) {
    const { sweep, matching, where } = scene;
    const columns = trialColumns(scene);
    const rows = sortedRows(columns, matching, sweep.hasRules ? "rank" : `metrics.${sweep.metric}`);
    const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
    const page = Math.min(pages, Math.max(1, parseInt(route().page, 10) || 1));
    const turn = (text, to) =>
      h(
        "button",
        { disabled: to < 1 || to > pages, onclick: () => amend({ page: to }), "data-key": text },
        text,
      );
    const ticked = comparedIds().flatMap((id) => sweep.trials[id] ?? []);
    const chosen = ticked.length;
    fill(
      controls,
      chosen > 0
        ? link({ view: "compare" }, `Compare ${counted(chosen, "trial")}`, {
            "data-key": "compare",
          })
        : muted(`Tick trials to compare${sweep.status.can_steer ? ", stop or exclude" : ""} them`),
      stopAndExcludeButtons(sweep, ticked),
      muted(counted(rows.length, "trial"), pages > 1 && `, page ${page} of ${pages}`),
      pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
    );
    const none = nothing(where ? "No trial matches the filter." : "No trial has started.");
    const shown = rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS);
    fill(body, rows.length > 0 ? table(columns, shown, { keyOf: ({ id }) => id }) : none);
  }

  return { elements: [card("Trials", controls, body)], update };
}
