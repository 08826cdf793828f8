// Plotly's charts. They are SVG, not WebGL, so they also work in remote desktops and in print.

import { go } from "../address.js";
import { card, h } from "../elements.js";
import { LINE_REACH, trialUnder } from "./nearest_line.js";
import { colour } from "./traces.js";

const DOUBLE_CLICK_MS = 350;
const CLICK_SLACK = 5; // Pixels.

// A plot that is at least `height` high, and fills its card. A point or a line whose customdata is a
// trial's id opens that trial when clicked.
export class Chart {
  constructor(description, height) {
    this.plot = h("div", { role: "img", "aria-label": description });
    this.reset = h(
      "button",
      { class: "reset", hidden: true, onclick: () => this.zoomTo({}) },
      "Reset zoom",
    );
    this.empty = h("p", { class: "empty", hidden: true }, "Nothing to show.");
    this.element = h("div", { class: "chart" }, this.plot, this.empty, this.reset);
    this.legend = h("p", { class: "legend" });
    this.parts = [this.element, this.legend];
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

  get lines() {
    return this.traces.filter(({ meta, line }) => meta === "trials" && line.width > 0);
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
      margin: { l: 8, r: 12, t: this.layout.annotations ? 20 : 6, b: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font,
      hoverlabel: { ...hover, font: { ...font, color: colour("text") } },
      hovermode: "closest",
      hoverdistance: this.lines.length > 0 ? LINE_REACH : 20,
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
    this.plot.addEventListener("pointerdown", (event) => this.press(event), { capture: true });
    this.plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (this.pressed) this.pressed.point = customdata;
    });
    this.plot.addEventListener("click", (event) => this.click(event), { capture: true });
    this.plot.on("plotly_relayout", (changes) => {
      const moved = ["xaxis", "yaxis"].filter((name) =>
        Object.keys(changes).some((key) => key.startsWith(`${name}.range`)),
      );
      const ranges = moved.map((name) => [name, [...this.plot.layout[name].range]]);
      if (moved.length > 0) this.zoomTo({ ...this.zoom, ...Object.fromEntries(ranges) });
    });
  }

  press(event) {
    this.pressed = { x: event.clientX, y: event.clientY, isSecond: this.opening !== undefined };
    this.opening = clearTimeout(this.opening);
  }

  // A double click resets the zoom, so a trial opens only once no second click has come.
  click(event) {
    const { pressed } = this;
    if (!pressed || Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > CLICK_SLACK)
      return;
    if (pressed.isSecond) return this.zoomTo({});
    const line = trialUnder(this.plot, this.lines, event);
    clearTimeout(this.opening); // Plotly sends a click of its own after the browser's.
    this.opening = setTimeout(() => {
      this.opening = undefined;
      const trial = line ?? pressed.point;
      if (trial !== undefined && this.plot.isConnected) go({ trial });
    }, DOUBLE_CLICK_MS);
  }
}

// A grid of cards with a chart each, which come and go as they are asked for.
export class Multiples {
  constructor(height, style = "multiples") {
    this.element = h("div", { class: style });
    this.height = height;
    this.cards = new Map();
  }

  // Each is {title, draw(chart)}, with a `description` if the title is not one.
  async show(wanted) {
    for (const [title, { element, chart }] of this.cards) {
      if (wanted.some((each) => each.title === title)) continue;
      Plotly.purge(chart.plot);
      element.remove();
      this.cards.delete(title);
    }
    for (const { title, description = title } of wanted) {
      if (this.cards.has(title)) continue;
      const chart = new Chart(description, this.height);
      const element = this.element.appendChild(card(title, [], chart.parts));
      this.cards.set(title, { element, chart });
    }
    this.element.hidden = wanted.length === 0;
    for (const { title, draw } of wanted) await draw(this.cards.get(title).chart);
  }
}
