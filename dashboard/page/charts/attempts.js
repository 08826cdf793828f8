// Attempts as bars along the run time, for the charts of slots and of GPUs.

import { dot } from "../elements.js";
import { bytesText, durationText, words } from "../text.js";
import { colour, pointsTrace } from "./traces.js";

export const MOST_BARS = 2500;

// The names are those of colours.
const ATTEMPT_KINDS = {
  line: "filtered out",
  faint: "first start",
  accent: "continued",
  best: "best trial",
  running: "running",
  violet: "running, and slow",
  paused: "interrupted",
  failed: "failed",
};

function attemptKind(attempt, { sweep, best }) {
  if (["error", "crash", "timeout", "worker_lost", "out_of_memory"].includes(attempt.cause))
    return "failed";
  if (attempt.cause === null && sweep.isSlow(attempt)) return "violet";
  if (attempt.id === best?.trial.id) return "best";
  if (attempt.cause === null) return sweep.status.state === "running" ? "running" : "paused";
  if (attempt.cause !== "finished") return "paused";
  return attempt.fromEpoch > 0 ? "accent" : "faint";
}

export const hostOf = ({ slot }) => slot.slice(0, Math.max(0, slot.lastIndexOf("/")));

// Gives {traces, legend, range}. `time` is a timeScale, and `attempts` are in the order of their starts.
export function attemptBars(scene, time, attempts, rowOf) {
  const { sweep } = scene;
  const matching = new Set(scene.matching.map((trial) => trial.id));
  const kinds = Map.groupBy(attempts.slice(-MOST_BARS), (a) =>
    matching.has(a.id) ? attemptKind(a, scene) : "line",
  );
  const endOf = (attempt) => time.at(attempt.started + sweep.secondsOf(attempt));
  const describe = (a) =>
    [
      `<b>Trial ${a.id}</b>, from ${sweep.place(a.fromEpoch, a)}`,
      `${durationText(sweep.secondsOf(a))}, ${words(a.cause ?? "not ended")}`,
      a.peakGpuMemory > 0 && `up to ${bytesText(a.peakGpuMemory)} of GPU memory`,
    ]
      .filter(Boolean)
      .join("<br>");
  // An outline separates neighbouring bars, but would hide a very narrow one.
  const isWide = (attempt) => endOf(attempt) - time.at(attempt.started) > time.end / 200;
  const [gap, colours] = [colour("card"), new Map([...kinds.keys()].map((k) => [k, colour(k)]))];
  const traces = [...kinds].map(([kind, some]) => ({
    type: "bar",
    orientation: "h",
    width: 0.7,
    y: some.map(rowOf),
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
  const cross = (a) => ({ x: endOf(a), y: rowOf(a) - 0.42, id: a.id, text: describe(a) });
  const crosses = (kinds.get("failed") ?? []).map(cross);
  traces.push(pointsTrace(crosses, { kind: "failed", symbol: "x", size: 9, cliponaxis: false }));
  const present = Object.entries(ATTEMPT_KINDS).filter(([kind]) => kinds.has(kind));
  const start = attempts.length <= MOST_BARS ? 0 : time.at(attempts.at(-MOST_BARS).started);
  return {
    traces,
    legend: present.map(([kind, text]) => dot(kind, text)),
    range: [start, time.end + 0.01 * (time.end - start)],
  };
}
