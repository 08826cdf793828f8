// Parallel coordinates, on which a drag along an axis writes the filter.
//
// An axis has a `name`, by which a filter reaches it; `place(trial)`, from 0 to 1;
// `ticks(most, characters)`, each [text, place]; and `between(from, to)`, the comparisons that keep
// exactly the trials in that part of it. It may have `confine(from, to)`, the part that a drag can
// select, and the `names` of all that its comparisons may be on.

import { filtered, go } from "../address.js";
import { fill, h } from "../elements.js";
import { literalOf, metricName, parameterName, refiltered } from "../filter.js";
import { hasNoValue } from "../sweep.js";
import { shortenedApart } from "../text.js";
import { digitsFor, exactText, extent, numberText } from "../values.js";
import { ascending, roundTicks, transforms, usualRange, wantsLog } from "./axes.js";

const LEAST_AXIS_GAP = 92;
const ROW_HEIGHT = 66;
const DRAG_SLACK = 3; // Pixels.
const NO_VALUE_BAND = 0.1; // The part of the metric's axis that is set aside for trials without a value.

function levelAxis(sweep, { name: title, levels, numeric, digits }) {
  const name = parameterName(title);
  const placeOf = (index) => (index + 0.5) / levels.length;
  const indices = new Map(levels.map((level, index) => [level, index]));
  const indexOf = ({ parameters }) =>
    parameters.has(title) ? indices.get(exactText(parameters.get(title))) : undefined;
  const literal = (index) =>
    literalOf(
      sweep,
      sweep.trials.find((t) => indexOf(t) === index),
      name,
    );
  return {
    name,
    place: (trial) => placeOf(indexOf(trial)),
    ticks(most, characters) {
      const texts = numeric
        ? levels.map((level) => numberText(+level, digits))
        : shortenedApart(levels, characters);
      const stride = Math.ceil(levels.length / most);
      return texts.map((text, i) => [text, placeOf(i)]).filter((_, i) => i % stride === 0);
    },
    between(from, to) {
      const all = [...levels.keys()];
      const kept = all.filter((index) => placeOf(index) >= from && placeOf(index) <= to);
      if (kept.length === 1) return [`${name}=${literal(kept[0])}`];
      if (!numeric || kept.length === 0) {
        return all.filter((i) => !kept.includes(i)).map((i) => `${name}!=${literal(i)}`);
      }
      const bounds = [
        kept[0] > 0 && `${name}>=${literal(kept[0])}`,
        kept.at(-1) < all.at(-1) && `${name}<=${literal(kept.at(-1))}`,
      ];
      return bounds.filter(Boolean);
    },
  };
}

// It spans `shown`; any of the `values` beyond that lie at its ends.
function quantityAxis(name, read, values, shown, log) {
  const [forth, back] = transforms(log);
  const [least, most] = extent(shown);
  const [low, high] = [forth(least), forth(most)];
  const within = (value) => Math.min(most, Math.max(least, value));
  const place = (value) => (high > low ? (forth(within(value)) - low) / (high - low) : 0.5);
  const finite = values.filter(Number.isFinite);
  const isWhole = finite.every(Number.isInteger);

  // The shortest number near `at` that splits the values just as `at` does.
  function bound(at, passes, toWhole) {
    const exact = back(low + at * (high - low));
    if (isWhole) return toWhole(exact);
    for (let digits = 1; digits < 17; digits++) {
      const short = Number(exact.toPrecision(digits));
      const isNear = Math.abs(forth(short) - forth(exact)) < 0.01 * (high - low);
      if (isNear && finite.every((v) => passes(v, short) === passes(v, exact))) return short;
    }
    return exact;
  }

  return {
    name,
    place: (trial) => (Number.isFinite(read(trial)) ? place(read(trial)) : NaN),
    ticks(count) {
      const round = roundTicks(least, most, log, Math.min(6, count));
      const ticks = round.filter((tick) => !isWhole || Number.isInteger(tick));
      return ticks.map((tick) => [numberText(tick, digitsFor([least, most], 6)), place(tick)]);
    },
    between(from, to) {
      if (!(high > low)) return [];
      const bounds = [
        from > 0 && `${name}>=${bound(Math.min(from, 1), (a, b) => a >= b, Math.ceil)}`,
        to < 1 && `${name}<=${bound(Math.max(to, 0), (a, b) => a <= b, Math.floor)}`,
      ];
      return bounds.filter(Boolean);
    },
  };
}

function parameterAxis(sweep, parameter) {
  if (parameter.levels) return levelAxis(sweep, parameter);
  const { name, log, floor, place } = parameter;
  const read = (trial) => place(trial.parameters.get(name));
  const values = sweep.trials.map(read);
  const axis = quantityAxis(parameterName(name), read, values, values, log);
  const isClear = ([, at]) => at > 0.12;
  const ticks = (count) => [[floor.text, 0], ...axis.ticks(count).filter(isClear)];
  return floor ? { ...axis, ticks } : axis;
}

// Trials without a finite value end in a band of their own, beyond the worst value.
function metricAxis(sweep) {
  const trials = sweep.trials.filter((trial) => !trial.excluded);
  const values = trials.map((trial) => trial.value);
  const { usual } = usualRange(values, sweep.status.mode);
  const name = metricName(sweep, sweep.metric);
  const inner = quantityAxis(name, (trial) => trial.value, values, usual, wantsLog(usual));
  const names = [name, "no_value"];
  if (!trials.some(hasNoValue)) return { ...inner, names };
  const [start, lost] = sweep.status.mode === "max" ? [NO_VALUE_BAND, 0] : [0, 1];
  const [outward, inward] = [
    (at) => start + at * (1 - NO_VALUE_BAND),
    (at) => (at - start) / (1 - NO_VALUE_BAND),
  ];
  const isClear = ([, at]) => Math.abs(at - lost) > 1.6 * NO_VALUE_BAND;
  // A filter has no "or", so a drag takes either the band or the values: the band unless it covers
  // more of the values.
  const takesBand = (from, to) => {
    const ofValues = Math.min(to, outward(1)) - Math.max(from, outward(0));
    const isPastBest = lost === 1 ? to < 0 : from > 1;
    return (
      (ofValues < 0 && !isPastBest) || (from <= lost && lost <= to && ofValues < NO_VALUE_BAND)
    );
  };
  return {
    name,
    names,
    place: (trial) => (Number.isFinite(trial.value) ? outward(inner.place(trial)) : lost),
    ticks: (count) => [
      ...inner
        .ticks(count)
        .map(([text, at]) => [text, outward(at)])
        .filter(isClear),
      ["no value", lost],
    ],
    confine: (from, to) =>
      takesBand(from, to)
        ? [lost - NO_VALUE_BAND / 3, lost + NO_VALUE_BAND / 3]
        : [Math.max(from, outward(0)), Math.min(to, outward(1))],
    between(from, to) {
      if (takesBand(from, to)) return ["no_value=true"];
      const bounds = inner.between(inward(from), inward(to));
      // An infinity passes a bound on one side.
      const mayPass = bounds.length === 0 || values.some((value) => Math.abs(value) === Infinity);
      return mayPass && bounds.length < 2 ? [...bounds, "no_value=false"] : bounds;
    },
  };
}

// Axes stand side by side where there is room, and otherwise lie one under another. A point is
// [x, y], and `length` is that of an axis.
function parallelLayout(count, width) {
  const gap = width / count;
  if (gap >= LEAST_AXIS_GAP) {
    const [top, length] = [62, 330];
    return {
      isUpright: true,
      length,
      height: top + length + 12,
      most: {
        ticks: 14,
        characters: Math.floor((0.5 * gap + 24) / 6.5),
        title: 3 * Math.floor(gap / 9),
      },
      point: (index, at) => [(index + 0.4) * gap, top + (1 - at) * length],
      locate: (x, y) => [Math.round(x / gap - 0.4), 1 - (y - top) / length],
      titleBox: (index) =>
        `left: ${index * gap}px; width: ${0.8 * gap}px; bottom: ${length + 22}px`,
    };
  }
  const [side, top] = [22, 28];
  const length = width - 2 * side;
  return {
    isUpright: false,
    length,
    height: count * ROW_HEIGHT,
    most: { ticks: Math.floor(length / 56), characters: 9, title: Math.floor(width / 8.5) },
    point: (index, at) => [side + at * length, top + index * ROW_HEIGHT],
    locate: (x, y) => [Math.round((y - top) / ROW_HEIGHT), (x - side) / length],
    titleBox: (index) => `left: 0; top: ${index * ROW_HEIGHT}px`,
  };
}

// The attributes of a rectangle that covers part of an axis.
function alongAxis(layout, index, from, to, reach) {
  const [[x0, y0], [x1, y1]] = [layout.point(index, from), layout.point(index, to)];
  const [dx, dy] = layout.isUpright ? [reach, 0] : [0, reach];
  const [width, height] = [Math.abs(x1 - x0) + 2 * dx, Math.abs(y1 - y0) + 2 * dy];
  return { x: Math.min(x0, x1) - dx, y: Math.min(y0, y1) - dy, width, height };
}

export class ParallelCoordinates {
  constructor() {
    this.drawing = h("svg", { role: "img", "aria-label": "Parallel coordinates" });
    [this.titles, this.box] = [h("div", { class: "titles" }), h("svg", { class: "box" })];
    this.element = h("div", { class: "parallel" }, this.drawing, this.box, this.titles);
    this.legend = h("p", { class: "legend" });
    this.parts = [this.element, this.legend];
    this.element.addEventListener("pointerdown", (event) => this.press(event));
    this.element.addEventListener("pointermove", (event) => this.move(event));
    this.element.addEventListener("pointerup", (event) => this.release(event));
    this.element.addEventListener("pointercancel", () => this.endDrag());
    new ResizeObserver(() => this.lines && this.element.isConnected && this.redraw()).observe(
      this.element,
    );
  }

  // Each line is {trial, kind}, and the last is drawn on top. The axes span the whole sweep whatever
  // the filter, so that they stay where they are from one drag to the next.
  draw({ sweep, where }, lines) {
    Object.assign(this, { sweep, where, lines });
    if (!this.drag) this.redraw();
  }

  redraw() {
    const { sweep } = this;
    this.axes = [...sweep.parameters.map((each) => parameterAxis(sweep, each)), metricAxis(sweep)];
    const layout = parallelLayout(this.axes.length, this.element.clientWidth);
    this.layout = layout;
    this.element.style.height = `${layout.height}px`;
    this.element.classList.toggle("upright", layout.isUpright);
    this.element.classList.toggle("dense", this.lines.length > 150);
    fill(
      this.drawing,
      h(
        "g",
        {},
        this.lines.map((line) => this.path(line)),
      ),
      this.axes.map((_, i) => this.ruler(i)),
    );
    const names = this.axes.map(({ name }) => name);
    const title = (text, index) =>
      h("div", { style: layout.titleBox(index), title: names[index] }, text);
    fill(this.titles, shortenedApart(names, layout.most.title).map(title));
  }

  // A line passes straight over the axes of parameters that its trial does not have.
  path({ trial, kind }) {
    const points = this.axes
      .map((each, index) => this.layout.point(index, each.place(trial)))
      .filter((point) => point.every(Number.isFinite));
    const d = `M${points.map((point) => point.map((value) => value.toFixed(1))).join("L")}h0`;
    const outcome = trial.value === undefined ? trial.state : numberText(trial.value);
    const attributes = {
      d,
      class: `trial ${kind}`,
      "data-trial": trial.id,
      onclick: () => go({ trial: trial.id }),
    };
    return (
      points.length > 0 && h("path", attributes, h("title", {}, `Trial ${trial.id}: ${outcome}`))
    );
  }

  ruler(index) {
    const { layout } = this;
    const [[x1, y1], [x2, y2]] = [layout.point(index, 0), layout.point(index, 1)];
    const { ticks: most, characters } = layout.most;
    const few = this.axes[index].ticks(most, characters).length;
    const room = layout.isUpright
      ? characters
      : Math.max(characters, Math.floor(layout.length / few / 7.5));
    const tick = ([text, at]) => {
      const [x, y] = layout.point(index, at);
      return h("text", layout.isUpright ? { x: x + 5, y: y + 4 } : { x, y: y + 16 }, text);
    };
    return h(
      "g",
      { class: "axis", "data-name": this.axes[index].name },
      h("line", { x1, y1, x2, y2 }),
      this.axes[index].ticks(most, room).map(tick),
      h("rect", alongAxis(layout, index, 0, 1, 10)),
    );
  }

  locate({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return this.layout.locate(clientX - left, clientY - top);
  }

  press(event) {
    const [index, from] = this.locate(event);
    if (event.button === 0 && this.axes[index]) this.drag = { index, from, start: event };
  }

  move(event) {
    if (!this.drag) return;
    if (event.buttons === 0) return this.endDrag(); // It was released elsewhere.
    const { index, from, start, hasMoved } = this.drag;
    const [, to] = this.locate(event);
    const along = Math.abs(to - from) * this.layout.length;
    const travelled = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    // A finger that sets off across the axis means to scroll.
    const isSwipe = event.pointerType === "touch" && along < travelled / 2;
    if (!hasMoved && (along <= DRAG_SLACK || isSwipe)) return;
    this.drag.hasMoved = true;
    this.element.setPointerCapture(event.pointerId);
    const part = this.dragged(event);
    const shown = this.axes[index].confine?.(...part) ?? part;
    fill(this.box, h("rect", alongAxis(this.layout, index, ...shown, 9)));
  }

  dragged(event) {
    const [from, to] = [this.drag.from, this.locate(event)[1]].sort(ascending);
    const slack = DRAG_SLACK / this.layout.length;
    return [from - slack, to + slack];
  }

  release(event) {
    if (this.drag?.hasMoved) {
      const { name, names = [name], between } = this.axes[this.drag.index];
      go(filtered(refiltered(this.where, names, between(...this.dragged(event)))));
    }
    this.endDrag();
  }

  endDrag() {
    this.drag = undefined;
    fill(this.box);
  }
}
