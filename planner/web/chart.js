// Capacity, booked and free over time, stacked by who holds it.

import { colours, fill, h } from "./dom.js";
import { DAY, number, unitOf, wallClock, zone } from "./format.js";
import { navigable } from "./gestures.js";
import { colourOf, readout, stackedBy } from "./legend.js";
import { state } from "./state.js";

/** The room for the axis and for the last label, in pixels; views.css lines the rows up with it. */
const [LEFT, RIGHT] = [52, 12];
const FONT = "12px Inter, system-ui, sans-serif";
const BANDS = 8;
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];

/** @typedef {{ time: number, text: string }} Tick */
/** @typedef {{ span: Span | null, caption: string, additions: (Span & { amount: number })[] }} Marks */

/** The labels of the time axis: a second line says what the first leaves out. @param {number[]} times @param {number} step */
function tickTexts(times, step) {
  const clocks = times.map(wallClock);
  return clocks.map(({ clock, date, month, year }, index) => {
    const before = clocks[index - 1];
    if (step < DAY) return before?.date === date ? clock : `${clock}\n${date}`;
    const first = step < 28 * DAY ? date : month;
    return before?.year === year ? first : `${first}\n${year}`;
  });
}

export class Chart {
  /** @type {Timeline | null} */
  timeline = null;
  /** @type {Marks} */
  marks = { span: null, caption: "", additions: [] };
  /** @type {Tick[]} */
  ticks = [];
  /** The size of the unit that the axis counts in. */
  unit = 1;
  colour = colours();
  tip = h("div", { class: "tip", hidden: true, role: "status" });
  element = h("div", {
    class: "chart",
    tabindex: 0,
    role: "application",
    "aria-label":
      "Timeline. Arrows pan, plus and minus zoom, and Shift with an arrow reads the values.",
  });

  /** @param {() => number} now @param {() => void} drawn */
  constructor(now, drawn) {
    this.now = now;
    const paths = uPlot.paths.stepped?.({ align: 1 });
    const area = (/** @type {() => string} */ fill) => ({
      paths,
      fill,
      width: 0,
      points: { show: false },
    });
    const axis = { font: FONT, stroke: () => this.colour("muted"), ticks: { show: false } };
    /** @type {uPlot.Options} */
    const options = {
      width: 600,
      height: 280,
      ms: 1,
      padding: [28, RIGHT, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: false },
        bind: { dblclick: () => null, mousedown: () => null },
      },
      tzDate: (time) => uPlot.tzDate(new Date(time), zone),
      scales: {
        x: { range: () => [state.from, state.until] },
        y: { range: (_, __, most) => [0, this.top(most)] },
      },
      axes: [
        {
          ...axis,
          size: 40,
          space: 84,
          grid: { show: false },
          values: (_, times, __, ___, step) => this.label(times, step),
        },
        {
          ...axis,
          size: LEFT,
          splits: (_, __, ___, top) => QUARTERS.map((share) => share * top),
          grid: { show: false },
          values: (_, values) => values.map(number),
        },
      ],
      // Each area reaches down to zero and covers the one before: free, others, then the holders.
      series: [
        {},
        area(() => this.colour("free")),
        area(() => this.colour("others")),
        ...Array.from({ length: BANDS }, (_, index) => area(() => this.fillOf(BANDS - 1 - index))),
      ],
      hooks: { draw: [() => this.annotate(), drawn], setCursor: [() => this.point()] },
    };
    this.plot = new uPlot(options, undefined, this.element);
    this.plot.over.append(this.tip);
    this.element.addEventListener("keydown", (event) => this.step(event));
    this.element.addEventListener("blur", () => this.plot.setCursor({ left: -10, top: -10 }));
    navigable(this.element, () => this.plot.over.getBoundingClientRect(), true);
    new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => width > 0 && this.plot.setSize({ width, height }),
    ).observe(this.element);
  }

  /** @param {Timeline} timeline */
  show(timeline) {
    const { items, stack } = (this.timeline = timeline);
    this.unit = unitOf(stack.resource, stack.installed).size;
    // The last value comes twice, so that its step reaches the end.
    const line = (/** @type {number[]} */ values) =>
      [...values, values[values.length - 1]].map((value) => value / this.unit);
    let sums = items.map(() => 0);
    const bands = Array.from({ length: BANDS }, (_, band) => {
      sums = sums.map((sum, index) => sum + (stack.holders[band]?.amounts[index] ?? 0));
      return band < stack.holders.length ? line(sums) : [];
    });
    this.plot.setData([
      [...items.map((room) => room.start), items[items.length - 1].end],
      line(items.map((room) => room.capacity[stack.resource])),
      line(items.map((room) => room.booked[stack.resource])),
      ...bands.reverse(),
    ]);
  }

  /** Draws what it has for the range in view, without waiting for new data. */
  draw() {
    this.colour = colours();
    if (this.timeline) this.plot.setScale("x", { min: state.from, max: state.until });
    this.point();
  }

  /** @param {number | null} most */
  top(most) {
    return Math.max(most ?? 0, (this.timeline?.stack.installed ?? 0) / this.unit) || 1;
  }

  /** @param {number} band */
  fillOf(band) {
    const [name, chosen] = [this.timeline?.stack.holders[band]?.name ?? "", state[stackedBy()]];
    return this.colour(chosen && chosen !== name ? "others" : colourOf(name));
  }

  /** @param {number[]} times @param {number} step */
  label(times, step) {
    const texts = tickTexts(times, step);
    this.ticks = times.map((time, index) => {
      const [first, second] = texts[index].split("\n");
      return { time, text: first === "00:00" && second ? second : first };
    });
    const last = state.until - ((state.until - state.from) * 22) / this.element.clientWidth;
    return texts.map((text, index) => (times[index] > last ? "" : text));
  }

  /** Draws outages, the marks and the line for now over the areas. */
  annotate() {
    if (!this.timeline) return;
    const { ctx: pen, bbox: box } = this.plot;
    const {
      items,
      stack: { resource, installed },
    } = this.timeline;
    const x = (/** @type {number} */ time) => Math.round(this.plot.valToPos(time, "x", true));
    const y = (/** @type {number} */ value) =>
      Math.round(this.plot.valToPos(value / this.unit, "y", true));
    /** @param {Span} span @param {number} low @param {number} high */
    const block = ({ start, end }, low, high) =>
      pen.fillRect(x(start), y(high), Math.max(1, x(end) - x(start)), y(low) - y(high));
    const [dot, now] = [devicePixelRatio, x(this.now())];

    pen.save();
    [pen.font, pen.fillStyle, pen.textBaseline] = [
      `${12 * dot}px Inter, system-ui, sans-serif`,
      this.colour("muted"),
      "top",
    ];
    pen.textAlign = "right";
    pen.fillText(unitOf(resource, installed).name, box.left - 5 * dot, 0, box.left - 5 * dot);
    pen.beginPath();
    pen.rect(box.left, 0, box.width, box.top + box.height);
    pen.clip();

    pen.fillStyle = this.colour("grid");
    for (const { time } of this.ticks) pen.fillRect(x(time), box.top, dot, box.height);
    for (const share of QUARTERS.slice(1, -1)) {
      pen.fillRect(box.left, Math.round(box.top + share * box.height), box.width, dot);
    }
    pen.fillStyle = hatching(pen, this.colour("hatch"));
    for (const room of items) {
      if (room.capacity[resource] < installed) block(room, room.capacity[resource], installed);
    }

    const { span, caption, additions } = this.marks;
    pen.fillStyle = this.colour("accent");
    pen.textAlign = "left";
    if (span && span.end > state.from) {
      const left = Math.max(box.left, x(span.start));
      const isUnderNow = Math.abs(left - now) < 40 * dot;
      pen.fillText(caption, isUnderNow ? now + 36 * dot : left, box.top - 20 * dot);
    }
    if (span)
      pen.fillRect(
        x(span.start),
        box.top - 5 * dot,
        Math.max(2 * dot, x(span.end) - x(span.start)),
        3 * dot,
      );
    pen.fillStyle = this.colour("mark");
    if (span && additions.length === 0) block(span, 0, this.top(null) * this.unit);
    pen.fillStyle = this.colour("trial");
    for (const addition of additions) {
      for (const room of items.filter(
        ({ start, end }) => start < addition.end && end > addition.start,
      )) {
        const shared = {
          start: Math.max(room.start, addition.start),
          end: Math.min(room.end, addition.end),
        };
        // Others move aside where the two do not fit together.
        const high = Math.min(room.booked[resource] + addition.amount, room.capacity[resource]);
        block(shared, high - addition.amount, high);
      }
    }

    [pen.fillStyle, pen.textAlign] = [this.colour("now"), "left"];
    pen.fillRect(now, 0, 1.5 * dot, box.top + box.height);
    pen.fillText("now", now + 5 * dot, box.top - 20 * dot);
    pen.restore();
  }

  /** The item under the cursor; -1 if there is none. */
  pointed() {
    const left = this.plot.cursor.left ?? -1;
    const time = this.plot.posToVal(left, "x");
    return left < 0
      ? -1
      : (this.timeline?.items.findIndex(({ start, end }) => start <= time && time < end) ?? -1);
  }

  point() {
    const [index, left] = [this.pointed(), this.plot.cursor.left ?? 0];
    this.tip.hidden = index < 0;
    if (!this.timeline || index < 0) return;
    fill(this.tip, readout(this.timeline, index));
    const isLeft = left > this.plot.over.clientWidth / 2;
    this.tip.style.left = `${Math.max(-LEFT, isLeft ? left - this.tip.offsetWidth - 12 : left + 12)}px`;
  }

  /** Moves the cursor to the next item. @param {KeyboardEvent} event */
  step(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!event.shiftKey || !by) return;
    event.preventDefault();
    const room = this.timeline?.items[Math.max(0, this.pointed() + by)];
    if (room)
      this.plot.setCursor({ left: this.plot.valToPos((room.start + room.end) / 2, "x"), top: 0 });
  }
}

/** Diagonal lines. @param {CanvasRenderingContext2D} pen @param {string} colour */
export function hatching(pen, colour) {
  const size = Math.round(6 * devicePixelRatio);
  const tile = new OffscreenCanvas(size, size);
  const brush = tile.getContext("2d");
  if (!brush) return colour;
  [brush.strokeStyle, brush.lineWidth] = [colour, devicePixelRatio];
  brush.stroke(new Path2D(`M0 ${size}L${size} 0`));
  return pen.createPattern(tile, "repeat") ?? colour;
}
