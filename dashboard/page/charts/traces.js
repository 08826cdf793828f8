// The lines and points that charts draw, and their colours.

import { h } from "../elements.js";
import { counted, countText } from "../text.js";

export const SERIES_COLOURS = ["accent", "running", "violet", "green", "failed", "muted", "paused"];
export const COLOURED_STATES = ["completed", "running", "failed"];
export const MOST_LINES = 600;
export const MOST_POINTS = 900;

export const stateKind = ({ state }) => (COLOURED_STATES.includes(state) ? state : "faint");
export const seriesKind = (index) => SERIES_COLOURS[index % SERIES_COLOURS.length];

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const plottable = (value) => (Number.isFinite(value) ? value : null);

// At most `most` items: the first third of them, and the rest evenly spread.
export function thinned(items, most) {
  if (items.length <= most) return items;
  const head = Math.floor(most / 3);
  const step = (items.length - head) / (most - head);
  const index = (i) => (i < head ? i : head + Math.floor((i - head) * step));
  return Array.from({ length: most }, (_, i) => items[index(i)]);
}

export function thinnedNote(shown, all, noun = "trial") {
  const text = `${countText(shown.length)} of ${counted(all.length, noun)}`;
  return shown.length < all.length && h("span", {}, text);
}

export function excludedNote({ matching, trials }) {
  const count = matching.length - trials.length;
  return count > 0 && h("span", {}, `without ${counted(count, "excluded trial")}`);
}

// One trace for many trials' lines, which is far faster than a trace each. `pointsOf` gives a
// trial's points, each [x, y, hover text], and the id of the trial that it opens if that is another.
export function linesTrace(trials, pointsOf, { color, width, dash, opacity = 1, dots = 0 }) {
  const trace = { x: [], y: [], text: [], customdata: [], hoverinfo: "text", opacity };
  for (const trial of trials) {
    for (const [x, y, text, id = trial.id] of [...pointsOf(trial), [null, null, ""]]) {
      trace.x.push(x);
      trace.y.push(plottable(y));
      trace.text.push(text);
      trace.customdata.push(id);
    }
  }
  const mode = dots ? "lines+markers" : "lines";
  return {
    ...trace,
    meta: "trials",
    mode,
    line: { color, width, dash },
    marker: { color, size: dots },
  };
}

// Each point is {x, y, text, id}, and may have `kind`, which names its colour, `symbol` and `size`.
export function pointsTrace(points, options) {
  const { kind = "faint", symbol = "circle", size = 7, opacity = 0.9, ...more } = options;
  const colours = new Map();
  for (const name of new Set(points.map((p) => p.kind ?? kind))) colours.set(name, colour(name));
  return {
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    text: points.map((point) => point.text),
    customdata: points.map((point) => point.id),
    hoverinfo: "text",
    mode: "markers",
    marker: {
      color: points.map((point) => colours.get(point.kind ?? kind)),
      symbol: points.map((point) => point.symbol ?? symbol),
      size: points.map((point) => point.size ?? size),
      opacity,
      line: { width: 0 },
    },
    ...more,
  };
}

export function errorBars(deviations) {
  const array = deviations.map((deviation) => deviation ?? 0);
  return { type: "data", array, color: colour("faint"), thickness: 1.2, width: 0 };
}
