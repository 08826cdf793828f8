// Which trial held which slot and which GPU, and when.

import { attemptBars, MOST_BARS } from "../charts/attempts.js";
import { axis, namedTicks, timeScale } from "../charts/axes.js";
import { Chart, Multiples } from "../charts/chart.js";
import { card, fill, h, muted, nothing } from "../elements.js";
import { table } from "../tables.js";
import { counted, countText, durationText } from "../text.js";
import { drawGpu, gpusOf, gpusTable, MOST_GPU_CHARTS } from "./gpus.js";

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

// For how long a run had a slot, which held these attempts. The catalog does not say when workers
// come and go. So it counts from its first attempt, to the run's end or to the loss of its worker.
function secondsOpen(run, attempts) {
  if (attempts.length === 0) return 0;
  const last = attempts.at(-1);
  const end = ["worker_lost", "preempted"].includes(last.cause) ? last.ended : run.ended;
  return end - attempts[0].started;
}

// Each is {name, attempts, busy, open}, the last two in seconds.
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
      slot.open += secondsOpen(run, used.get(name) ?? []);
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
  const { traces, legend, range } = attemptBars(scene, time, attempts, ({ slot }) =>
    rows.get(slot),
  );
  fill(chart.legend, legend);
  chart.height = 80 + slots.length * (slots.length > 24 ? 16 : slots.length > 6 ? 30 : 56);
  const characters = Math.min(40, Math.floor(chart.element.clientWidth / 26));
  return chart.draw(traces, {
    barmode: "overlay",
    xaxis: axis(time.title, { range }),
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
  const [note, usage, gpuList] = [muted(), h("div", {}), h("div", { id: "gpus" })];
  const [gpuCard, gpuCharts] = [card("GPUs", [], gpuList), new Multiples(260, "multiples wide")];
  return {
    elements: [
      card("Timeline", note, chart.parts),
      gpuCard,
      gpuCharts.element,
      card("Slots", muted("each from its first trial, while the sweep ran"), usage),
    ],
    async update(scene) {
      const all = scene.sweep.trials.flatMap((trial) => trial.attempts);
      all.sort((a, b) => a.started - b.started);
      const [slots, gpus] = [slotsOf(scene.sweep, all), gpusOf(scene.sweep, all)];
      fill(note, all.length > MOST_BARS && "The latest of ", counted(all.length, "attempt"));
      fill(usage, slotsTable(slots));
      gpuCard.hidden = gpus.length === 0;
      fill(gpuList, gpusTable(gpus));
      await drawTimeline(chart, scene, all, slots);
      const drawn = gpus.filter(({ attempts }) => attempts.length > 0).slice(0, MOST_GPU_CHARTS);
      await gpuCharts.show(
        drawn.map((gpu) => ({ title: gpu.name, draw: (each) => drawGpu(each, scene, gpu) })),
      );
    },
  };
}
