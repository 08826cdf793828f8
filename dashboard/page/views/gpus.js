// Each GPU's trials and memory, for the Timeline.

import { attemptBars, hostOf, MOST_BARS } from "../charts/attempts.js";
import { axis, timeScale } from "../charts/axes.js";
import { colour } from "../charts/traces.js";
import { dot, fill } from "../elements.js";
import { table } from "../tables.js";
import { bytesText, counted, countText, words } from "../text.js";

export const MOST_GPU_CHARTS = 16;
const GIB = 2 ** 30;

// Each attempt's row: the first that is free when it starts.
function rowsOf(attempts, endOf) {
  const freeAt = [];
  const rowOf = (attempt) => {
    const free = freeAt.findIndex((time) => time <= attempt.started);
    const row = free < 0 ? freeAt.length : free;
    freeAt[row] = endOf(attempt);
    return row;
  };
  return {
    rows: new Map(attempts.map((attempt) => [attempt, rowOf(attempt)])),
    mostAtOnce: freeAt.length,
  };
}

// Each is {time, bytes}: from then on, the sum of the peaks of the attempts on the GPU. A peak is
// recorded when its attempt ends, so the sum is null while any that has none is there.
function memoryOf(attempts, endOf) {
  const events = attempts.flatMap((attempt) => [
    { time: attempt.started, sign: 1, peak: attempt.peakGpuMemory },
    { time: endOf(attempt), sign: -1, peak: attempt.peakGpuMemory },
  ]);
  events.sort((a, b) => a.time - b.time);
  const sums = new Map();
  let [bytes, unknown] = [0, 0];
  for (const { time, sign, peak } of events) {
    if (peak === null) unknown += sign;
    else bytes += sign * peak;
    sums.set(time, unknown > 0 ? null : bytes);
  }
  return [...sums].map(([time, sum]) => ({ time, bytes: sum }));
}

// Each is {name, device, attempts, rows, mostAtOnce, memory}. Only a running sweep knows its `device`s.
export function gpusOf(sweep, attempts) {
  const nameOf = (host, gpu) => `${host}, GPU ${gpu}`;
  const devices = sweep.status.devices.filter(({ gpu }) => gpu !== null);
  const gpus = new Map(
    devices.map((device) => [nameOf(device.host, device.gpu), { device, attempts: [] }]),
  );
  for (const attempt of attempts.filter((each) => each.gpus)) {
    for (const name of attempt.gpus.split(",").map((gpu) => nameOf(hostOf(attempt), gpu))) {
      if (!gpus.has(name)) gpus.set(name, { attempts: [] });
      gpus.get(name).attempts.push(attempt);
    }
  }
  const endOf = (attempt) => attempt.ended ?? Math.max(attempt.started, sweep.status.now);
  return [...gpus]
    .map(([name, gpu]) => ({
      name,
      ...gpu,
      ...rowsOf(gpu.attempts, endOf),
      memory: memoryOf(gpu.attempts, endOf),
    }))
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

export function gpusTable(gpus) {
  const mostMemory = ({ memory, attempts }) => {
    const known = [...memory.map(({ bytes }) => bytes), ...attempts.map((a) => a.peakGpuMemory)];
    const most = known.reduce((high, bytes) => Math.max(high, bytes), 0);
    return most > 0 ? bytesText(most) : "–";
  };
  const model = ({ model, memory, mps }) =>
    [model, memory && bytesText(memory), mps && "MPS"].filter(Boolean).join(", ");
  const columns = [
    { title: "GPU", cell: (gpu) => gpu.name },
    {
      title: "trials",
      number: true,
      cell: (gpu) => countText(new Set(gpu.attempts.map(({ id }) => id)).size),
    },
    { title: "most at once", number: true, cell: (gpu) => gpu.mostAtOnce },
    { title: "most memory", number: true, cell: mostMemory },
    gpus.some(({ device }) => device) && [
      { title: "model", cell: ({ device }) => device && model(device) },
      { title: "now", cell: ({ device }) => device && counted(device.trials, "trial") },
      { title: "held back by", cell: ({ device }) => words(device?.bottleneck ?? "") },
    ],
  ];
  return table(columns.flat().filter(Boolean), gpus);
}

// The trials above, and their memory below.
export function drawGpu(chart, scene, { attempts, rows, mostAtOnce, memory, device }) {
  const time = timeScale(scene.sweep, chart);
  const { traces, range } = attemptBars(scene, time, attempts, (attempt) => rows.get(attempt));
  const shown = memory.slice(-2 * MOST_BARS);
  // Each stretch is drawn from end to end, so that one that is not known leaves a gap of its length.
  const points = shown.slice(1).flatMap((next, i) => [shown[i], { ...shown[i], time: next.time }]);
  const used = {
    x: points.map((point) => time.at(point.time)),
    y: points.map(({ bytes }) => (bytes === null ? null : bytes / GIB)),
    text: points.map(({ bytes }) => (bytes === null ? "" : `up to ${bytesText(bytes)}`)),
    hoverinfo: "text",
    mode: "lines",
    line: { color: colour("green"), width: 2 },
    yaxis: "y2",
  };
  const whole = device?.memory && { range: [0, 1.05 * Math.max(device.memory / GIB, ...used.y)] };
  fill(chart.legend, dot("green", "memory: the sum of its trials' peaks, known as each ends"));
  return chart.draw([...traces, used], {
    barmode: "overlay",
    xaxis: axis(time.title, { range, anchor: "y2" }),
    yaxis: axis("trials", {
      domain: [0.5, 1],
      range: [Math.max(1, mostAtOnce) - 0.5, -0.55],
      showticklabels: false,
      showgrid: false,
      fixedrange: true,
    }),
    yaxis2: axis("GiB", {
      domain: [0, 0.44],
      rangemode: "tozero",
      nticks: 4,
      fixedrange: true,
      ...whole,
    }),
    ...time.marks,
  });
}
