// The axes of charts: what they span, and where their ticks and marks go.

import { amend, route } from "../address.js";
import { h } from "../elements.js";
import { runTimeOf } from "../sweep.js";
import { counted, shortened, shortenedApart } from "../text.js";
import { extent, numberText } from "../values.js";
import { colour } from "./traces.js";

export const ascending = (a, b) => a - b;

// From a value to its place on an axis, and back.
export const transforms = (log) => (log ? [Math.log10, (x) => 10 ** x] : [(x) => x, (x) => x]);

// Whether the values span so much that a logarithmic axis shows them better.
export function wantsLog(values) {
  const [low, high] = extent(values);
  return low > 0 && high / low > 20;
}

// At most about `most` round numbers from `low` to `high`.
export function roundTicks(low, high, log, most) {
  const multiples = (from, to, step) => {
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
  };
  if (!(high > low)) return Number.isFinite(low) ? [low] : [];
  const decades = Math.log10(high) - Math.log10(low);
  if (log && decades >= 1) {
    const digits = 3 * decades <= most ? [1, 2, 5] : 2 * decades <= most ? [1, 3] : [1];
    const powers = multiples(Math.log10(low) - 1, Math.log10(high), Math.ceil(decades / most));
    const ticks = powers.flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)));
    return ticks.filter((tick) => tick >= low && tick <= high);
  }
  const least = (high - low) / most;
  const unit = 10 ** Math.floor(Math.log10(least));
  const ticks = multiples(low, high, unit * [1, 2, 5, 10].find((digit) => digit * unit >= least));
  return ticks.map((tick) => Number(tick.toPrecision(15)));
}

// The greatest value worth room on an axis. Each span is a trial's [least, greatest]. At least half
// of the trials stay whole. The rest are cut off at the first that is of another order of magnitude.
// Sizes count as 1 or more, since an untrained model's loss is ordinary however small the best is.
function cutOffOf(spans) {
  const highs = spans.map(([, high]) => high).sort(ascending);
  const base = spans.map(([low]) => low).sort(ascending)[Math.floor(spans.length / 4)];
  const size = (value) => Math.max(1, Math.abs(value), Math.abs(base));
  const middle = Math.floor((highs.length - 1) / 2);
  const cut = highs.findIndex((value, index) => {
    const [gap, before] = [value - highs[index - 1], size(highs[index - 1])];
    const isRemote = value > 1000 * size(highs[middle]) && gap > before / 2;
    return index > middle && (isRemote || gap > 30 * before);
  });
  return cut < 0 ? Infinity : highs[cut - 1];
}

// The part of a metric's values that an axis shows, so that a diverged trial does not flatten the
// rest. Each of `groups` is a trial's values, or a single one. Good values, and those in `keep`, are
// never left out.
export function usualRange(groups, mode, keep = []) {
  const spans = groups
    .map((group) => extent([].concat(group)))
    .filter(([low, high]) => low <= high);
  const cuts = route().scale !== "full";
  const [keepLow, keepHigh] = extent(keep);
  const top = cuts && mode !== "max" ? Math.max(cutOffOf(spans), keepHigh) : Infinity;
  const mirrored = spans.map(([low, high]) => [-high, -low]);
  const bottom = cuts && mode !== "min" ? Math.min(-cutOffOf(mirrored), keepLow) : -Infinity;
  const finite = groups.flat().filter(Number.isFinite);
  const usual = finite.filter((value) => value >= bottom && value <= top);
  const [low, high] = extent(usual);
  return { usual, low, high, off: finite.length - usual.length };
}

// For a legend: how many values a chart leaves out, and the way to see them.
export function offScaleNote(off) {
  const toggle = (text, scale) =>
    h("button", { class: "plain", onclick: () => amend({ scale }) }, text);
  if (route().scale === "full") return toggle("Leave out extreme values", "");
  return (
    off > 0 && h("span", {}, `${counted(off, "value")} off the scale: `, toggle("show", "full"))
  );
}

// Plotly reads some HTML in its labels, so the user's text must be escaped for it.
export function label(text, most = 40) {
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
  return shortened(text, most).replace(/[&<>]/g, (mark) => entities[mark]);
}

// For an axis on which the texts stand at 0, 1, 2 and so on. Plotly would drop a label that reaches
// beyond the chart, so crowded ones lean towards the left, where the other axis leaves room.
export function namedTicks(texts, most = 16) {
  const ticktext = shortenedApart(texts, most).map((text) => label(text, Infinity));
  const fitting = { autotickangles: [0, -45, -90], ticklabeloverflow: "allow" };
  return { tickvals: [...texts.keys()], ticktext, ...fitting };
}

export function axis(title, more = {}) {
  return {
    title: { text: label(title), standoff: 8, font: { size: 12 } },
    gridcolor: colour("line"),
    linecolor: colour("line"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    minexponent: 4,
    ticklabelstandoff: 4,
    ...more,
  };
}

// Plotly's own ticks crowd a logarithmic axis.
export function valueAxis(title, values, { log = wantsLog(values), ticks = 7, ...more } = {}) {
  if (!log) return axis(title, { type: "linear", nticks: ticks, ...more });
  const [low, high] = extent(values.filter((value) => value > 0));
  const tickvals = roundTicks(low / 1.25, high * 1.25, true, ticks);
  const ticktext = tickvals.map((tick) => (tick < 1e6 ? numberText(tick) : tick.toExponential()));
  return axis(title, { type: "log", tickvals, ticktext, ...more });
}

// For a parameter's values at these places; see parameters.js.
export function parameterAxis({ log, levels, floor }, places, options) {
  const named = levels && { ...namedTicks(levels), range: [-0.5, levels.length - 0.5] };
  const scale = valueAxis("", places, { log, ...options, ...named });
  if (!floor) return scale;
  const above = scale.tickvals.findIndex((tick) => tick > 1.9 * floor.at);
  const rest = (ticks) => (above < 0 ? [] : ticks.slice(above));
  const [tickvals, ticktext] = [
    [floor.at, ...rest(scale.tickvals)],
    [floor.text, ...rest(scale.ticktext)],
  ];
  return { ...scale, tickvals, ticktext };
}

// An axis over a `usualRange`. A value beyond it is drawn `pinned` at the edge, as a triangle.
export function fittedAxis(
  title,
  { usual, off },
  { log = wantsLog(usual), across, isFixed, ...more } = {},
) {
  const [forth, back] = transforms(log);
  const [low, high] = extent(usual.map(forth));
  const pad = 0.06 * (high - low || Math.abs(high) || 1);
  const range = off > 0 || isFixed ? { range: [low - 1.6 * pad, high + 1.6 * pad] } : {};
  const side = (value) => (off === 0 ? 0 : (forth(value) > high) - !(forth(value) >= low));
  const arrows = across ? ["left", "", "right"] : ["down", "", "up"];
  return {
    log,
    axis: valueAxis(title, usual, { log, ...range, ...more }),
    pinned: (value) => [back(low - pad), value, back(high + pad)][side(value) + 1],
    symbol: (value) => (side(value) ? `triangle-${arrows[side(value) + 1]}` : "circle"),
  };
}

// Dotted vertical lines. A caption is left out where it would run into the one before.
export function marksAt(places, captionOf, room) {
  const line = { color: colour("muted"), width: 1, dash: "dot" };
  const shape = (x) => ({
    type: "line",
    line,
    x0: x,
    x1: x,
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
  });
  const caption = { yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  const annotations = [];
  places.forEach((x, index) => {
    const isClear = annotations.length === 0 || x - annotations.at(-1).x >= room;
    if (isClear) annotations.push({ x, text: captionOf(index), ...caption });
  });
  return { shapes: places.map(shape), annotations };
}

// Run time in the unit that suits the sweep's length. A chart that is zoomed keeps its unit.
export function timeScale(sweep, chart) {
  const span = runTimeOf(sweep.status);
  const fitting = span > 7200 ? [3600, "hours"] : span > 180 ? [60, "minutes"] : [1, "seconds"];
  if (!chart.isZoomed) chart.timeUnit = fitting;
  const [seconds, unit] = chart.timeUnit;
  const at = (time) => sweep.runTimeAt(time) / seconds;
  const resumes = sweep.status.runs.slice(1).map((run) => at(run.started));
  const marks = marksAt(resumes, () => "resumed", chart.captionRoom(span / seconds));
  return { at, marks, end: span / seconds, title: `${unit} of run time` };
}
