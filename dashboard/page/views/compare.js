// A few trials side by side, with the differences in their configurations.

import { amend, link, route, trialLink } from "../address.js";
import { Multiples } from "../charts/chart.js";
import { curvesByMetric } from "../charts/curves.js";
import { seriesKind } from "../charts/traces.js";
import { card, checkbox, dot, fill, h, muted, nothing, stateBadge, wrapping } from "../elements.js";
import { comparedIds, table } from "../tables.js";
import { capitalised } from "../text.js";
import { digitsToTellApart, extent, meanText, numberText, valueText } from "../values.js";

// Each row is {name, cell(trial)}, or {heading}.
function comparisonRows(sweep, trials, showsAll) {
  const namesIn = (part) => [...new Set(trials.flatMap((trial) => [...trial[part].keys()]))];
  const differences = (heading, part) => {
    const rows = namesIn(part).map((name) => {
      const values = trials.map((trial) => trial[part].get(name));
      const text = (trial) => JSON.stringify(trial[part].get(name));
      const digits = digitsToTellApart(values);
      const cell = (trial) => {
        const shown = trial[part].has(name) ? valueText(trial[part].get(name), digits) : "–";
        return wrapping(text(trial) === text(trials[0]) ? shown : h("mark", {}, shown));
      };
      return { name, cell, differs: new Set(trials.map(text)).size > 1 };
    });
    const shown = rows.filter((row) => showsAll || row.differs);
    const rest = rows.length - shown.length;
    return (
      rows.length > 0 && [
        { heading: [heading, rest > 0 && muted(` (${rest} more the same)`)] },
        shown,
      ]
    );
  };
  const metricRow = (name) => {
    const values = trials.map((trial) => trial.metrics.get(name));
    const [least] = extent(values.map((value) => sweep.loss(value, name)));
    const isBest = (value) =>
      sweep.modeOf(name) && sweep.loss(value, name) === least && least < Infinity;
    const text = (value) => numberText(value, digitsToTellApart(values)) || "–";
    const cell = (value) => (isBest(value) ? h("b", {}, text(value)) : text(value));
    return { name, cell: (trial) => cell(trial.metrics.get(name)) };
  };
  const mean = ({ contender }) =>
    contender ? meanText(contender.value, contender.deviations.get(sweep.metric)) : "–";
  const rows = [
    differences("Configuration", "parameters"),
    { heading: "Result" },
    sweep.metrics.filter((name) => namesIn("metrics").includes(name)).map(metricRow),
    sweep.status.repeats > 1 && { name: `mean ${sweep.metric}`, cell: mean },
    { name: "rank", cell: (trial) => trial.contender?.place ?? "–" },
    {
      name: `best ${sweep.unit}`,
      cell: (t) => (t.bestEpoch ? sweep.reached(t.bestEpoch, t) : "–"),
    },
    { name: `${sweep.unit}s`, cell: (trial) => sweep.reached(trial.epochs, trial) },
    { name: "state", cell: (trial) => stateBadge(trial.state) },
    differences("Notes", "notes"),
  ];
  return rows.flat(2).filter(Boolean);
}

export function compareView() {
  const [body, choices] = [h("div", { class: "comparison" }), h("div", { class: "controls" })];
  const multiples = new Multiples(220);
  let shownIds = [];
  const adder = h("input", {
    type: "number",
    min: 0,
    placeholder: "Add trial",
    "aria-label": "Add a trial",
  });
  adder.onchange = () => {
    if (adder.value && adder.reportValidity())
      amend({ compare: [...shownIds, adder.value].join() });
    if (adder.checkValidity()) adder.value = "";
  };

  function update({ sweep, leaders, best }) {
    const chosen = comparedIds().flatMap((id) => sweep.trials[id] ?? []);
    const trials = chosen.length > 0 ? chosen : leaders.results.slice(0, 2).map((r) => r.trial);
    [shownIds, adder.max] = [trials.map((trial) => trial.id), sweep.trials.length - 1];
    const subjects = trials.map((trial, index) => ({
      trial,
      kind: trial === best?.trial ? "best" : seriesKind(index),
      name: `trial ${trial.id}`,
    }));
    const showsAll = route().same === "on" || trials.length === 1;
    const column = ({ trial, kind, name }) => {
      const onclick = () => amend({ compare: shownIds.filter((id) => id !== trial.id).join() });
      const remove = h("button", { onclick, class: "remove", "aria-label": `Remove ${name}` }, "×");
      const title = [
        dot(kind, trialLink(trial.id, capitalised(name))),
        trials.length > 1 && remove,
      ];
      return { title, cell: (row) => row.cell?.(trial) };
    };
    const columns = [
      { title: "", cell: (row) => wrapping(row.heading ?? row.name) },
      ...subjects.map(column),
    ];
    const rows = comparisonRows(sweep, trials, showsAll);
    const same = checkbox({ checked: showsAll }, (on) => amend({ same: on ? "on" : "" }));
    fill(choices, h("label", {}, same, " also what is the same"));
    fill(
      body,
      chosen.length === 0 &&
        muted("These are the leaders. Tick others under ", link({ view: "trials" }, "Trials"), "."),
      trials.length > 0
        ? table(columns, rows, (row) => row.heading && "section")
        : nothing("No trial has a result."),
    );
    return multiples.show(curvesByMetric(sweep, subjects));
  }

  return { elements: [card("Side by side", [choices, adder], body), multiples.element], update };
}
