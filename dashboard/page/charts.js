// What all charts share. They are SVG, not WebGL, so they also work in remote desktops and in print.

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads some HTML in its labels, so the user's text must be escaped for it.
function label(text, most = 40) {
  return shortened(text, most).replace(
    /[&<>]/g,
    (c) => `&${{ "&": "amp", "<": "lt", ">": "gt" }[c]};`,
  );
}

function axis(title, more = {}) {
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

// Whether the values span so much that a logarithmic axis shows them better.
function wantsLog(values) {
  const finite = values.filter(Number.isFinite).sort((a, b) => a - b);
  return finite[0] > 0 && finite.at(-1) / finite[0] > 20;
}

// At most about `most` round numbers from `low` to `high`.
function roundTicks(low, high, log, most) {
  const multiples = (from, to, step) => {
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
  };
  if (!(high > low)) return Number.isFinite(low) ? [low] : [];
  const decades = Math.log10(high / low);
  if (log && decades >= 1) {
    const digits = 3 * decades <= most ? [1, 2, 5] : 2 * decades <= most ? [1, 3] : [1];
    const powers = multiples(Math.log10(low) - 1, Math.log10(high), Math.ceil(decades / most));
    const ticks = powers.flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)));
    return ticks.filter((tick) => tick >= low && tick <= high);
  }
  const least = (high - low) / most;
  const unit = 10 ** Math.floor(Math.log10(least));
  return multiples(low, high, unit * [1, 2, 5, 10].find((digit) => digit * unit >= least));
}

// Plotly's own ticks crowd a logarithmic axis.
function valueAxis(title, values, { log = wantsLog(values), ticks = 7, ...more } = {}) {
  if (!log) return axis(title, { type: "linear", nticks: ticks, ...more });
  const positive = values.filter((value) => value > 0 && value < Infinity).sort((a, b) => a - b);
  const tickvals = roundTicks(positive[0] / 1.25, positive.at(-1) * 1.25, true, ticks);
  const ticktext = tickvals.map((tick) => numberText(tick));
  return axis(title, { type: "log", tickvals, ticktext, ...more });
}

const plottable = (value) => (Number.isFinite(value) ? value : null);

// At most `most` items: the first third of them, and the rest evenly spread.
function thinned(items, most) {
  if (items.length <= most) return items;
  const head = Math.floor(most / 3);
  const step = (items.length - head) / (most - head);
  const index = (i) => (i < head ? i : head + Math.floor((i - head) * step));
  return Array.from({ length: most }, (_, i) => items[index(i)]);
}

function thinnedNote(shown, all) {
  return shown.length < all.length
    ? `${countText(shown.length)} of ${counted(all.length, "trial")}`
    : "";
}

// One trace for many trials' lines, which is far faster than a trace each. `pointsOf` gives a
// trial's points, each [x, y, hover text].
function linesTrace(trials, pointsOf, { color, width, opacity = 1, dots = 0 }) {
  const trace = { x: [], y: [], text: [], customdata: [], hoverinfo: "text", opacity };
  for (const trial of trials) {
    for (const [x, y, text] of [...pointsOf(trial), [null, null, ""]]) {
      trace.x.push(x);
      trace.y.push(plottable(y));
      trace.text.push(text);
      trace.customdata.push(trial.id);
    }
  }
  const mode = dots ? "lines+markers" : "lines";
  return { ...trace, mode, line: { color, width }, marker: { color, size: dots } };
}

function rungMarks(sweep) {
  const epochs = sweep.status.rungs.length > 1 ? sweep.status.rungs.map((rung) => rung.epoch) : [];
  const line = { color: colour("muted"), width: 1, dash: "dot" };
  const place = (x) => ({ x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below" });
  const caption = { yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  return {
    shapes: epochs.map((x) => ({ type: "line", line, ...place(x) })),
    annotations: epochs.map((x, index) => ({ x, text: `rung ${index + 1}`, ...caption })),
  };
}

function epochAxis(last) {
  const margin = Math.max(0.2, last / 40);
  return axis("epoch", {
    showgrid: false,
    range: [1 - margin, last + margin],
    dtick: last <= 16 ? 1 : undefined,
  });
}

// A point whose customdata is a trial's id opens that trial when clicked.
class Chart {
  constructor(description, height, onSelect) {
    this.element = h("div", { class: "chart", role: "img", "aria-label": description });
    this.height = height;
    this.onSelect = onSelect;
  }

  async draw(traces, layout) {
    const font = { family: colour("sans"), size: 12, color: colour("muted") };
    const hover = { bgcolor: colour("card"), bordercolor: colour("faint"), align: "left" };
    const shared = {
      height: this.height,
      margin: { l: 8, r: 12, t: 20, b: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font,
      hoverlabel: { ...hover, font: { ...font, color: colour("text") } },
      hovermode: "closest",
      showlegend: false,
      // Zoom survives new data, but not a change of what the axis shows.
      uirevision: `${layout.yaxis.title.text} ${layout.yaxis.type}`,
    };
    const first = !this.element.on;
    this.element.style.height = `${this.height}px`;
    const options = { displayModeBar: false, responsive: true, showTips: false };
    await Plotly.react(this.element, traces, { ...shared, ...layout }, options);
    if (!first) return;
    this.element.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (customdata !== undefined) location.hash = addressOf({ trial: customdata });
    });
    this.element.on("plotly_selected", (event) => event?.range && this.onSelect(event.range));
  }
}
