// Reservations as rows: a window, and inside it a bar for each stage.

import { hatching } from "./chart.js";
import { badge, fill, h } from "./dom.js";
import { hull, stretch } from "./format.js";
import { navigable } from "./gestures.js";
import { colourOf, stackedBy } from "./legend.js";
import { go, state } from "./state.js";

const HEIGHT = 28;
/** Stages that overlap get lanes of their own, up to this many. */
const LANES = 3;

/** @typedef {import("./chart.js").Chart} Chart */
/** @typedef {{ row: Row, lanes: number[], canvas: HTMLCanvasElement, element: HTMLElement }} Line */

export class GanttRows {
  /** @type {Line[]} */
  lines = [];
  ruler = h("canvas", { class: "ruler", "aria-hidden": "true" });
  list = h("div", {
    role: "group",
    "aria-label": "Reservations",
    onkeydown: (event) => this.walk(event),
  });
  element = h("div", { class: "gantt" }, h("div", { class: "ruled" }, this.ruler), this.list);

  /** @param {Chart} chart whose range, ticks and colours the rows share */
  constructor(chart) {
    this.chart = chart;
    navigable(this.element, () => this.ruler.getBoundingClientRect(), false);
  }

  /** @param {Row[]} rows @param {Row | null} trial a dry run, which comes first */
  show(rows, trial) {
    const start = (/** @type {Row} */ row) =>
      hull(row.bars.length > 0 ? row.bars : row.lost)?.start ?? 0;
    const ordered = rows
      .map((row) => ({ row, start: start(row) }))
      .sort((a, b) => a.start - b.start);
    // Elements are kept, so that an update neither takes the focus nor swallows a click.
    const known = new Map(this.lines.map((line) => [line.row.id, line]));
    this.lines = [...(trial ? [trial] : []), ...ordered.map(({ row }) => row)].map((row) =>
      this.line(row, known.get(row.id)),
    );
    const elements = this.lines.map((line) => line.element);
    const isSame =
      elements.length === this.list.children.length &&
      elements.every((it, index) => it === this.list.children[index]);
    if (!isSame) fill(this.list, elements);
    // The list is one stop for Tab, and the arrows move inside it.
    const stop =
      elements.find((it) => it === document.activeElement || it.ariaCurrent) ?? elements[0];
    for (const element of elements) element.tabIndex = element === stop ? 0 : -1;
    this.element.hidden = elements.length === 0;
    this.draw();
  }

  /** @param {Row} row @param {Line | undefined} known @returns {Line} */
  line(row, known) {
    const panel = row.id ? String(row.id) : "book";
    const canvas = known?.canvas ?? h("canvas");
    const element =
      known?.element ??
      h(
        "button",
        { type: "button", class: "row", "data-key": row.id, onclick: () => go({ panel }) },
        h("span", { class: "who" }),
        canvas,
      );
    const [span, now] = [hull(row.bars), this.chart.now()];
    const isRunning =
      row.status === "accepted" && row.bars.some(({ start, end }) => start <= now && now < end);
    const status = isRunning ? "running" : row.status;
    const words = [
      row.name,
      row.user,
      row.queue,
      status,
      row.repeats && "repeats",
      span && stretch(span.start, span.end),
    ];
    const title = words.filter(Boolean).join(", ");
    if (title + stackedBy() !== element.dataset.shown) {
      [element.title, element.ariaLabel, element.dataset.shown] = [
        title,
        title,
        title + stackedBy(),
      ];
      element.firstElementChild?.replaceChildren(
        h("span", { class: "name" }, row.name, row.repeats && " ↻"),
        status === "accepted" ? "" : badge(status),
        h("span", { class: "hint" }, row[stackedBy()]),
      );
    }
    element.ariaCurrent = state.panel === panel ? "true" : null;
    return { row, canvas, element, lanes: lanesOf(row.bars) };
  }

  draw() {
    const width = this.ruler.clientWidth;
    if (width === 0) return;
    const { colour, ticks } = this.chart;
    const place = (/** @type {number} */ time) =>
      ((time - state.from) / (state.until - state.from)) * width;
    const x = (/** @type {number} */ time) =>
      Math.round(Math.min(width + 8, Math.max(-8, place(time))));

    const ruler = blank(this.ruler, width);
    if (!ruler) return;
    ruler.fillStyle = colour("muted");
    let free = 0;
    for (const { time, text } of ticks) {
      const [left, length] = [x(time) + 4, ruler.measureText(text).width];
      if (left < free || left + length > width) continue;
      ruler.fillText(text, left, HEIGHT / 2);
      free = left + length + 8;
    }
    const lost = hatching(ruler, colour("bad"));

    for (const { row, canvas, lanes } of this.lines) {
      const pen = blank(canvas, width);
      if (!pen) continue;
      /** @param {Span} span @param {number} top @param {number} height */
      const box = ({ start, end }, top, height) => {
        pen.beginPath();
        pen.roundRect(x(start), top, Math.max(2, x(end) - x(start) - 1), height, 3);
        pen.fill();
      };
      pen.fillStyle = colour("grid");
      for (const { time } of ticks) pen.fillRect(x(time), 0, 1, HEIGHT);
      pen.fillStyle = colour("window");
      for (const window of row.windows) box(window, 4, HEIGHT - 8);
      pen.fillStyle = lost;
      for (const window of row.lost) box(window, 4, HEIGHT - 8);
      const height = (HEIGHT - 7) / (lanes.reduce((a, b) => Math.max(a, b), 0) + 1);
      const paint = row.id ? colourOf(row[stackedBy()]) : "trial";
      row.bars.forEach((bar, index) => {
        const top = 4 + lanes[index] * height;
        pen.fillStyle = colour(row.status === "cancelled" ? "others" : paint);
        box(bar, top, height - 1);
        const left = Math.max(0, x(bar.start)) + 5;
        if (!bar.name || height < 10 || left + pen.measureText(bar.name).width + 4 > x(bar.end))
          return;
        pen.fillStyle = colour("on-bar");
        pen.fillText(bar.name, left, top + height / 2);
      });
      pen.fillStyle = colour("now");
      pen.fillRect(x(this.chart.now()), 0, 1.5, HEIGHT);
    }
  }

  /** @param {KeyboardEvent} event */
  walk(event) {
    const at = this.lines.findIndex((line) => line.element === event.target);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: this.lines.length - 1 }[
      event.key
    ];
    const next = this.lines[to ?? -1]?.element;
    if (!next) return;
    event.preventDefault();
    for (const { element } of this.lines) element.tabIndex = element === next ? 0 : -1;
    next.focus();
  }
}

/** An empty canvas that is drawn on in CSS pixels. @param {HTMLCanvasElement} canvas @param {number} width */
function blank(canvas, width) {
  const [across, down] = [width, HEIGHT].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down)
    [canvas.width, canvas.height] = [across, down];
  const pen = canvas.getContext("2d");
  if (!pen) return null;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, HEIGHT);
  [pen.font, pen.textBaseline] = ["11px Inter, system-ui, sans-serif", "middle"];
  return pen;
}

/** The lane of each bar: the first that is free when it starts. @param {Bar[]} bars */
function lanesOf(bars) {
  const [ends, lanes] = [Array(LANES).fill(-Infinity), bars.map(() => 0)];
  for (const index of [...bars.keys()].sort((a, b) => bars[a].start - bars[b].start)) {
    lanes[index] = Math.max(
      0,
      ends.findIndex((end) => end <= bars[index].start),
    );
    ends[lanes[index]] = Math.max(ends[lanes[index]], bars[index].end);
  }
  return lanes;
}
