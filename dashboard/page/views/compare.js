// A few trials side by side, with the differences in their configurations.

import { amend, link, route, trialLink } from "../address.js";
import { Multiples } from "../charts/chart.js";
import { curvesByMetric } from "../charts/curves.js";
import { seriesKind } from "../charts/traces.js";
import { card, checkbox, dot, fill, h, muted, nothing, trialBadge, wrapping } from "../elements.js";
import { contendersOf } from "../sweep.js";
import { comparedIds, table } from "../tables.js";
import { capitalised } from "../text.js";
import { digitsToTellApart, meanText, numberText, valueText } from "../values.js";
import { repeatsCount } from "./repeats.js";

// Each row is {name, cell(trial)}, or {heading}.
function comparisonRows(scene, trials, showsAll) {
  const { sweep, leaders } = scene;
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
  // Only a result that the sweep could choose is bold, and with repeats only a mean.
  const hasRepeats = sweep.status.repeats > 1;
  const rivals = contendersOf(trials.filter((t) => hasRepeats || !leaders.damaged.includes(t.id)));
  const boldIfBest = (name, trial, text) =>
    sweep.bestBy(name, rivals).includes(trial.contender) ? h("b", {}, text) : text;
  const metricRow = (name) => {
    const digits = digitsToTellApart(trials.map((trial) => trial.metrics.get(name)));
    const text = (trial) => numberText(trial.metrics.get(name), digits) || "–";
    return { name, cell: (t) => (hasRepeats ? text(t) : boldIfBest(name, t, text(t))) };
  };
  const meanRow = (name) => {
    const digits = digitsToTellApart(rivals.map(({ metrics }) => metrics.get(name)));
    const text = ({ metrics, deviations }) =>
      meanText(metrics.get(name), deviations.get(name), digits);
    const cell = (t) => (t.contender ? boldIfBest(name, t, text(t.contender) || "–") : "–");
    return { name: `mean ${name}`, cell };
  };
  const rank = (trial) =>
    trial.contender?.place ??
    (sweep.breaksConstraints(trial) ? wrapping("breaks a constraint") : "–");
  const reported = sweep.metrics.filter((name) => namesIn("metrics").includes(name));
  const rows = [
    differences("Configuration", "parameters"),
    { heading: "Result" },
    reported.map(metricRow),
    hasRepeats && [
      reported.filter((name) => sweep.modeOf(name)).map(meanRow),
      { name: "finished repeats", cell: (trial) => wrapping(repeatsCount(sweep, trial)) },
    ],
    { name: "rank", cell: rank },
    {
      name: `best ${sweep.unit}`,
      cell: (t) => (t.bestEpoch ? sweep.reached(t.bestEpoch, t) : "–"),
    },
    { name: `${sweep.unit}s`, cell: (trial) => sweep.reached(trial.epochs, trial) },
    { name: "state", cell: (trial) => wrapping(trialBadge(scene, trial)) },
    differences("Notes", "notes"),
  ];
  return rows.flat(2).filter(Boolean);
}

export function compareView() {
  const [body, choices] = [h("div", { class: "comparison" }), h("div", { class: "controls" })];
  const multiples = new Multiples(220);
  let [shownIds, count] = [[], 0];
  const adder = h("input", {
    class: "adder",
    placeholder: "Add trials",
    "aria-label": "Add trials",
  });
  adder.oninput = () => adder.setCustomValidity("");
  adder.onchange = () => {
    const words = adder.value.split(/[\s,;]+/).filter(Boolean);
    const wrong = words.find((word) => !/^\d+$/.test(word) || Number(word) >= count);
    adder.setCustomValidity(wrong ? `There is no trial ${wrong}. Write numbers, as in 5, 7.` : "");
    if (!adder.reportValidity() || words.length === 0) return;
    amend({ compare: [...shownIds, ...words].join() });
    adder.value = "";
  };

  function update(scene) {
    const { sweep, leaders, best } = scene;
    const chosen = comparedIds().flatMap((id) => sweep.trials[id] ?? []);
    const trials = chosen.length > 0 ? chosen : leaders.results.slice(0, 2).map((r) => r.trial);
    [shownIds, count] = [trials.map((trial) => trial.id), sweep.trials.length];
    const subjects = trials.map((trial, index) => ({
      trial,
      kind: trial === best?.trial ? "best" : seriesKind(index),
      name: `trial ${trial.id}`,
    }));
    const showsAll = route().same === "on" || trials.length === 1;
    const column = ({ trial, kind, name }) => {
      const onclick = () => amend({ compare: shownIds.filter((id) => id !== trial.id).join() });
      const remove = h(
        "button",
        { onclick, class: "remove", "aria-label": `Remove ${name}`, "data-key": `remove ${name}` },
        "×",
      );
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
    const rows = comparisonRows(scene, trials, showsAll);
    const same = checkbox({ checked: showsAll }, (on) => amend({ same: on ? "on" : "" }));
    fill(choices, h("label", {}, same, " also what is the same"));
    fill(
      body,
      chosen.length === 0 &&
        muted("These are the leaders. Tick others under ", link({ view: "trials" }, "Trials"), "."),
      trials.length > 0
        ? table(columns, rows, { classOf: (row) => row.heading && "section" })
        : nothing("No trial has a result."),
    );
    return multiples.show(curvesByMetric(sweep, subjects));
  }

  return { elements: [card("Side by side", [choices, adder], body), multiples.element], update };
}
