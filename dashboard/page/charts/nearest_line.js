// Which trial's line lies under the pointer. Plotly knows only the points, and the nearest of those
// may be on another line.

import { transforms } from "./axes.js";

export const LINE_REACH = 8; // Pixels.
const POINT_REACH = 4;

// From a value to pixels from the start of the axis. A logarithmic axis has its range in logarithms.
function pixelScale({ type, range: [from, to] }, length) {
  const [forth] = transforms(type === "log");
  return (value) => (value === null ? NaN : ((forth(value) - from) / (to - from)) * length);
}

// The distance from the origin to a segment, and how far from the segment's start that is reached.
function approach([x0, y0], [x1, y1]) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const share = Math.min(1, Math.max(0, (x0 * (x0 - x1) + y0 * (y0 - y1)) / length ** 2 || 0));
  return [Math.hypot(x0 + share * (x1 - x0), y0 + share * (y1 - y0)), share * length];
}

// `traces` are from linesTrace. A segment belongs to the trial at its end, so a branch is the child's.
export function trialUnder(plot, traces, { clientX, clientY }) {
  const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const across = pixelScale(plot.layout.xaxis, area.width);
  const up = pixelScale(plot.layout.yaxis, area.height);
  let [least, found] = [LINE_REACH, undefined];
  for (const { x, y, customdata: ids } of traces) {
    const points = x.map((_, i) => [
      area.left + across(x[i]) - clientX,
      area.bottom - up(y[i]) - clientY,
    ]);
    points.forEach((end, index) => {
      const start = points[index - 1]?.every(Number.isFinite) ? index - 1 : index;
      const [distance, along] = approach(points[start], end);
      // Of lines that coincide, the later is drawn on top.
      if (distance <= least + 0.01)
        [least, found] = [distance, ids[along < POINT_REACH ? start : index]];
    });
  }
  return found;
}
