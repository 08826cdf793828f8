// What all charts share. They are SVG, not WebGL, so they also work in remote desktops and in print.

const SERIES_COLOURS = ["accent", "running", "violet", "green", "failed", "muted", "paused"];
const TIGHT_MARGIN = { l: 8, r: 12, t: 6, b: 8 };

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads some HTML in its labels, so the user's text must be escaped for it.
function label(text, most = 40) {
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
  return shortened(text, most).replace(/[&<>]/g, (mark) => entities[mark]);
}

const labels = (texts, most) => shortenedApart(texts, most).map((text) => label(text, Infinity));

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

// Plotly's own ticks crowd a logarithmic axis.
function valueAxis(title, values, { log = wantsLog(values), ticks = 7, ...more } = {}) {
  if (!log) return axis(title, { type: "linear", nticks: ticks, ...more });
  const [low, high] = extent(values.filter((value) => value > 0));
  const tickvals = roundTicks(low / 1.25, high * 1.25, true, ticks);
  const ticktext = tickvals.map((tick) => (tick < 1e6 ? numberText(tick) : tick.toExponential()));
  return axis(title, { type: "log", tickvals, ticktext, ...more });
}

// An axis over a `usualRange`. A value beyond it is drawn `pinned` at the edge, as a triangle.
function fittedAxis(
  title,
  { usual, off },
  { log = wantsLog(usual), across, isFixed, ...more } = {},
) {
  const [forth, back] = log ? [Math.log10, (x) => 10 ** x] : [(x) => x, (x) => x];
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

const plottable = (value) => (Number.isFinite(value) ? value : null);

// At most `most` items: the first third of them, and the rest evenly spread.
function thinned(items, most) {
  if (items.length <= most) return items;
  const head = Math.floor(most / 3);
  const step = (items.length - head) / (most - head);
  const index = (i) => (i < head ? i : head + Math.floor((i - head) * step));
  return Array.from({ length: most }, (_, i) => items[index(i)]);
}

function thinnedNote(shown, all, noun = "trial") {
  const text = `${countText(shown.length)} of ${counted(all.length, noun)}`;
  return shown.length < all.length && h("span", {}, text);
}

// One trace for many trials' lines, which is far faster than a trace each. `pointsOf` gives a
// trial's points, each [x, y, hover text], and the id of the trial that it opens if that is another.
function linesTrace(trials, pointsOf, { color, width, opacity = 1, dots = 0 }) {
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
  return { ...trace, mode, line: { color, width }, marker: { color, size: dots } };
}

// Each point is {x, y, text, id}, and may have `kind`, which names its colour, `symbol` and `size`.
function pointsTrace(points, { kind = "faint", symbol = "circle", size = 7, ...more } = {}) {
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
      opacity: 0.9,
      line: { width: 0 },
    },
    ...more,
  };
}

function errorBars(deviations) {
  const array = deviations.map((deviation) => deviation ?? 0);
  return { type: "data", array, color: colour("faint"), thickness: 1.2, width: 0 };
}

// Dotted vertical lines. A caption is left out where it would run into the one before.
function marksAt(places, captionOf, room = 0) {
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

// A plot that is at least `height` high, and fills its card. A point whose customdata is a trial's
// id opens that trial when clicked.
class Chart {
  constructor(description, height) {
    this.plot = h("div", { role: "img", "aria-label": description });
    this.reset = h(
      "button",
      { class: "reset", hidden: true, onclick: () => this.zoomTo({}) },
      "Reset zoom",
    );
    this.empty = h("p", { class: "empty", hidden: true }, "Nothing to show.");
    this.element = h("div", { class: "chart" }, this.plot, this.empty, this.reset);
    this.height = height;
    this.zoom = {};
    // Plotly would take every swipe for a zoom. A tap still reaches it, as a click.
    const options = { capture: true, passive: true };
    this.element.addEventListener("touchstart", (event) => event.stopPropagation(), options);
    new ResizeObserver(() => {
      if (this.size && this.element.isConnected && this.size !== this.sizeNow) this.redraw();
    }).observe(this.element);
  }

  get isZoomed() {
    return Object.keys(this.zoom).length > 0;
  }

  get sizeNow() {
    return `${this.element.clientWidth} ${this.element.clientHeight}`;
  }

  // How much of an axis that spans `span` a caption takes up.
  captionRoom(span) {
    return (span * 54) / Math.max(100, this.element.clientWidth - 70);
  }

  // Zoom survives new data, but not a change of what the axes show.
  draw(traces, layout) {
    const subject = [layout.xaxis, layout.yaxis].map((each) => [each.title.text, each.type]).join();
    if (subject !== this.subject) this.zoom = {};
    Object.assign(this, { traces, layout, subject });
    return this.redraw();
  }

  zoomTo(zoom) {
    this.zoom = zoom;
    return this.redraw();
  }

  async redraw() {
    const font = { family: colour("sans"), size: 12, color: colour("muted") };
    const hover = { bgcolor: colour("card"), bordercolor: colour("faint"), align: "left" };
    this.element.style.minHeight = `${this.height}px`;
    this.size = this.sizeNow;
    const layout = {
      width: Math.max(100, this.element.clientWidth),
      height: Math.max(this.height, this.element.clientHeight),
      margin: { ...TIGHT_MARGIN, t: 20 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font,
      hoverlabel: { ...hover, font: { ...font, color: colour("text") } },
      hovermode: "closest",
      showlegend: false,
      ...structuredClone(this.layout),
    };
    for (const [name, range] of Object.entries(this.zoom)) {
      Object.assign(layout[name], { range: [...range], autorange: false });
      if (layout[name].type === "log") layout[name].tickmode = "auto";
    }
    this.reset.hidden = !this.isZoomed;
    this.empty.hidden = this.traces.some((trace) => trace.y.some((y) => y !== null));
    this.plot.style.visibility = this.empty.hidden ? "" : "hidden";
    const options = { displayModeBar: false, showTips: false, doubleClick: false };
    await Plotly.react(this.plot, this.traces, layout, options);
    if (!this.isListening) this.listen();
  }

  listen() {
    this.isListening = true;
    this.plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (customdata !== undefined) go({ trial: customdata });
    });
    this.plot.on("plotly_doubleclick", () => setTimeout(() => this.zoomTo({})));
    this.plot.on("plotly_relayout", (changes) => {
      const moved = ["xaxis", "yaxis"].filter((name) =>
        Object.keys(changes).some((key) => key.startsWith(`${name}.range`)),
      );
      const ranges = moved.map((name) => [name, [...this.plot.layout[name].range]]);
      if (moved.length > 0) this.zoomTo({ ...this.zoom, ...Object.fromEntries(ranges) });
    });
  }
}

// A grid of cards with a chart each, which come and go as they are asked for.
class Multiples {
  constructor(height, style = "multiples") {
    this.element = h("div", { class: style });
    this.height = height;
    this.cards = new Map();
  }

  // Each is {title, description, draw(chart, legend)}.
  async show(wanted) {
    for (const [title, { element, chart }] of this.cards) {
      if (wanted.some((each) => each.title === title)) continue;
      Plotly.purge(chart.plot);
      element.remove();
      this.cards.delete(title);
    }
    for (const { title, description } of wanted.filter((each) => !this.cards.has(each.title))) {
      const [chart, legend] = [new Chart(description, this.height), h("p", { class: "legend" })];
      const element = this.element.appendChild(card(title, [], chart.element, legend));
      this.cards.set(title, { element, chart, legend });
    }
    this.element.hidden = wanted.length === 0;
    for (const { title, draw } of wanted) {
      await draw(this.cards.get(title).chart, this.cards.get(title).legend);
    }
  }
}
