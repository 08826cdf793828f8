// Which trial held which slot, and when.

import { axis, namedTicks, timeScale } from "../charts/axes.js";
import { Chart } from "../charts/chart.js";
import { colour, pointsTrace } from "../charts/traces.js";
import { card, dot, fill, h, muted, nothing } from "../elements.js";
import { table } from "../tables.js";
import { counted, countText, durationText, words } from "../text.js";

const MOST_BARS = 2500;

const ATTEMPT_KINDS = {
  line: "filtered out",
  faint: "first start",
  accent: "continued",
  best: "best trial",
  running: "running",
  paused: "interrupted",
  failed: "failed",
};

function attemptKind(attempt, { sweep, best }) {
  if (["error", "crash", "timeout", "worker_lost", "out_of_memory"].includes(attempt.cause))
    return "failed";
  if (attempt.id === best?.trial.id) return "best";
  if (attempt.cause === null) return sweep.status.state === "running" ? "running" : "paused";
  if (attempt.cause !== "finished") return "paused";
  return attempt.fromEpoch > 0 ? "accent" : "faint";
}

// A slot is named HOST/NUMBER when it gets its first trial. Those that never did are only counted,
// so they take the numbers that are left.
function withUnusedSlots(used, count) {
  const hosts = new Set([...used].map((name) => name.slice(0, name.lastIndexOf("/") + 1)));
  const numbers = new Set([...used].map((name) => Number(name.split("/").at(-1))));
  const all = new Set(used);
  for (let number = 0; all.size < count; number++) {
    if (!numbers.has(number)) all.add(`${hosts.size === 1 ? [...hosts][0] : "unused/"}${number}`);
  }
  return all;
}

// Each is {name, attempts, busy, open}, where `open` is the length of the runs that had the slot.
function slotsOf(sweep, attempts) {
  const { runs } = sweep.status;
  // Attempts' times come rounded to a millisecond.
  const runOf = ({ started }) => runs.findLast((run) => run.started <= started + 0.001) ?? runs[0];
  const slots = new Map();
  for (const [run, some] of Map.groupBy(attempts, runOf)) {
    const used = Map.groupBy(some, (attempt) => attempt.slot);
    for (const name of withUnusedSlots(new Set(used.keys()), run.slots)) {
      const slot = slots.get(name) ?? { name, attempts: 0, busy: 0, open: 0 };
      for (const attempt of used.get(name) ?? []) slot.busy += sweep.secondsOf(attempt);
      slot.attempts += used.get(name)?.length ?? 0;
      slot.open += run.ended - run.started;
      slots.set(name, slot);
    }
  }
  return [...slots.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

function slotsTable(slots) {
  const share = ({ busy, open }) => `${Math.round(100 * Math.min(1, busy / open || 0))}%`;
  const columns = [
    { title: "slot", cell: (slot) => slot.name },
    { title: "busy", number: true, cell: share },
    { title: "busy for", number: true, cell: (slot) => durationText(slot.busy) },
    { title: "attempts", number: true, cell: (slot) => countText(slot.attempts) },
  ];
  return slots.length > 0 ? table(columns, slots) : nothing("No trial has started.");
}

function drawTimeline(chart, scene, attempts, slots) {
  const { sweep } = scene;
  const rows = new Map(slots.map((slot, row) => [slot.name, row]));
  const time = timeScale(sweep, chart);
  const matching = new Set(scene.trials.map((trial) => trial.id));
  const kinds = Map.groupBy(attempts, (a) => (matching.has(a.id) ? attemptKind(a, scene) : "line"));
  const endOf = (attempt) => time.at(attempt.started + sweep.secondsOf(attempt));
  const describe = (a) =>
    `<b>Trial ${a.id}</b>, from ${sweep.place(a.fromEpoch, a)}<br>${durationText(sweep.secondsOf(a))}, ${words(a.cause ?? "not ended")}`;
  // An outline separates neighbouring bars, but would hide a very narrow one.
  const isWide = (attempt) => endOf(attempt) - time.at(attempt.started) > time.end / 200;
  const [gap, colours] = [colour("card"), new Map([...kinds.keys()].map((k) => [k, colour(k)]))];
  const traces = [...kinds].map(([kind, some]) => ({
    type: "bar",
    orientation: "h",
    width: 0.7,
    y: some.map((attempt) => rows.get(attempt.slot)),
    base: some.map((attempt) => time.at(attempt.started)),
    x: some.map((attempt) => endOf(attempt) - time.at(attempt.started)),
    customdata: some.map((attempt) => attempt.id),
    hovertext: some.map(describe),
    hoverinfo: "text",
    marker: {
      color: colours.get(kind),
      line: { color: some.map(isWide).map((wide) => (wide ? gap : colours.get(kind))), width: 1 },
    },
  }));
  // A trial that fails at once has no visible bar, so it gets a cross.
  const cross = (a) => ({ x: endOf(a), y: rows.get(a.slot) - 0.42, id: a.id, text: describe(a) });
  const crosses = (kinds.get("failed") ?? []).map(cross);
  traces.push(pointsTrace(crosses, { kind: "failed", symbol: "x", size: 9, cliponaxis: false }));

  const present = Object.entries(ATTEMPT_KINDS).filter(([kind]) => kinds.has(kind));
  fill(
    chart.legend,
    present.map(([kind, text]) => dot(kind, text)),
  );
  chart.height = 80 + slots.length * (slots.length > 24 ? 16 : slots.length > 6 ? 30 : 56);
  const characters = Math.min(40, Math.floor(chart.element.clientWidth / 26));
  const start = attempts.length < MOST_BARS ? 0 : time.at(attempts[0].started);
  return chart.draw(traces, {
    barmode: "overlay",
    xaxis: axis(time.title, { range: [start, time.end + 0.01 * (time.end - start)] }),
    yaxis: axis("", {
      ...namedTicks([...rows.keys()], characters),
      range: [slots.length - 0.5, -0.55],
      showgrid: false,
      fixedrange: true,
      ticklabelstandoff: 8,
    }),
    ...time.marks,
  });
}

export function timelineView() {
  const chart = new Chart("Timeline of slots", 0);
  const [note, usage] = [muted(), h("div", {})];
  return {
    elements: [
      card("Timeline", note, chart.parts),
      card("Slots", muted("over the whole sweep, while it ran"), usage),
    ],
    update(scene) {
      const all = scene.sweep.trials.flatMap((trial) => trial.attempts);
      all.sort((a, b) => a.started - b.started);
      const slots = slotsOf(scene.sweep, all);
      fill(note, all.length > MOST_BARS && "The latest of ", counted(all.length, "attempt"));
      fill(usage, slotsTable(slots));
      return drawTimeline(chart, scene, all.slice(-MOST_BARS), slots);
    },
  };
}
