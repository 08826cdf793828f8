// What an axis should span, and where its ticks go.

const ascending = (a, b) => a - b;

// Whether the values span so much that a logarithmic axis shows them better.
function wantsLog(values) {
  const [low, high] = extent(values);
  return low > 0 && high / low > 20;
}

// At most about `most` round numbers from `low` to `high`.
function roundTicks(low, high, log, most) {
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
// of the trials stay whole; the rest are cut off where they leave all before them far behind.
function ceilingOf(spans) {
  const highs = spans.map(([, high]) => high).sort(ascending);
  const base = spans.map(([low]) => low).sort(ascending)[Math.floor(spans.length / 4)];
  const reach = (value) => value - base || Math.abs(value) || 1;
  const middle = Math.floor((highs.length - 1) / 2);
  const cut = highs.findIndex((value, index) => {
    if (index <= middle || value - highs[index - 1] <= Math.abs(highs[index - 1]) / 2) return false;
    const isRemote = reach(value) > 1000 * Math.max(reach(highs[middle]), Math.abs(highs[middle]));
    return isRemote || reach(value) > 10 * reach(highs[index - 1]);
  });
  return cut < 0 ? Infinity : highs[cut - 1];
}

// The part of a metric's values that an axis shows, so that a diverged trial does not flatten the
// rest. `groups` has each trial's values. Good values, and those in `keep`, are never left out.
function usualRange(groups, mode, keep = []) {
  const spans = groups.map(extent).filter(([low, high]) => low <= high);
  const cuts = route().scale !== "full";
  const [keepLow, keepHigh] = extent(keep);
  const top = cuts && mode !== "max" ? Math.max(ceilingOf(spans), keepHigh) : Infinity;
  const mirrored = spans.map(([low, high]) => [-high, -low]);
  const bottom = cuts && mode !== "min" ? Math.min(-ceilingOf(mirrored), keepLow) : -Infinity;
  const finite = groups.flat().filter(Number.isFinite);
  const usual = finite.filter((value) => value >= bottom && value <= top);
  const [low, high] = extent(usual);
  return { usual, low, high, off: finite.length - usual.length };
}

// For a legend: how many values a chart leaves out, and the way to see them.
function offScaleNote(off) {
  const toggle = (text, scale) =>
    h("button", { class: "plain", onclick: () => amend({ scale }) }, text);
  if (route().scale === "full") return toggle("Leave out extreme values", "");
  return (
    off > 0 && h("span", {}, `${counted(off, "value")} off the scale: `, toggle("show", "full"))
  );
}

// Run time in the unit that suits the sweep's length. A chart that is zoomed keeps its unit.
function timeScale(sweep, chart) {
  const span = runTimeOf(sweep.status);
  const fitting = span > 7200 ? [3600, "hours"] : span > 180 ? [60, "minutes"] : [1, "seconds"];
  const [seconds, unit] = (chart.timeUnit = chart.isZoomed ? chart.timeUnit : fitting);
  const at = (time) => sweep.runTimeAt(time) / seconds;
  const resumes = sweep.status.runs.slice(1).map((run) => at(run.started));
  return { at, resumes, end: span / seconds, title: `${unit} of run time` };
}
