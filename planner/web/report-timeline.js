// A report's timelines. The server's come from src/analysis/timeline.rs, and a test holds the two equal.

import { matcher } from "./expression.js";
import { HOUR } from "./format.js";

const HOLDERS = 8;

/** By pool, whether it is under `labels`. @param {StoredPlan} plan @param {string} labels */
export function poolsUnder(plan, labels) {
  const matches = matcher(labels, plan.labels);
  return plan.pools.map((pool) => matches(pool.labels));
}

/** Sums of amounts that last for stretches of a range, with a column for each resource. */
class Sum {
  /** @param {number} width @param {Scope} scope */
  constructor(width, { from, until }) {
    this.width = width;
    this.from = from;
    this.until = until;
    /** @type {Map<number, number[]>} by milliseconds since `from`, since small keys are faster */
    this.changes = new Map();
  }

  /** @param {number} start @param {number} end @param {number[]} size @param {number} count */
  add(start, end, size, count) {
    this.change(Math.max(start, this.from), size, count);
    this.change(Math.min(end, this.until), size, -count);
  }

  /** @param {number} time @param {number[]} size @param {number} count */
  change(time, size, count) {
    let row = this.changes.get(time - this.from);
    if (!row) this.changes.set(time - this.from, (row = Array(this.width).fill(0)));
    for (let column = 0; column < this.width; column++) row[column] += size[column] * count;
  }

  times() {
    return [...this.changes.keys()]
      .map((offset) => this.from + offset)
      .filter((time) => time < this.until);
  }

  /** The sum at each of `times`, which are in order. @param {number[]} times */
  at(times) {
    const changes = [...this.changes].sort((a, b) => b[0] - a[0]);
    let sums = Array(this.width).fill(0);
    return times.map((time) => {
      while (changes.length > 0 && this.from + changes[changes.length - 1][0] <= time) {
        const [, row] = changes.splice(-1)[0];
        sums = sums.map((sum, column) => sum + row[column]);
      }
      return /** @type {number[]} */ (sums);
    });
  }
}

/** @param {StoredPlan} plan @param {TimelineQuery} query @returns {Timeline} */
export function timelineOf(plan, query) {
  const { from, until, resource, points } = query;
  const [column, isUnder] = [plan.resources.indexOf(resource), poolsUnder(plan, query.labels)];
  const [capacity, booked] = [0, 1].map(() => new Sum(plan.resources.length, query));
  const pools = plan.pools.filter((_, index) => isUnder[index]);
  for (const { size, nodes, away } of pools) {
    capacity.add(from, until, size, nodes);
    for (const [start, end, count] of away) {
      if (start < until && end > from) capacity.add(start, end, size, -count);
    }
  }
  const holders = book(plan, query, isUnder, booked);

  const starts = [...new Set([from, ...capacity.times(), ...booked.times()])].sort((a, b) => a - b);
  const [capacities, bookings] = [capacity.at(starts), booked.at(starts)];
  const runs = starts.map((start, index) => {
    const [end, capacity, booked] = [
      starts[index + 1] ?? until,
      capacities[index],
      bookings[index],
    ];
    return {
      start,
      end,
      capacity,
      booked,
      free: capacity.map((all, column) => all - booked[column]),
    };
  });
  const width = Math.ceil((until - from) / points);
  const equal = () =>
    Array.from({ length: Math.ceil((until - from) / width) }, (_, index) => from + index * width);
  const cuts = starts.length > points ? equal() : starts;

  /** @type {number[]} */
  const peaks = [];
  let first = 0;
  const items = cuts.map((start, index) => {
    const end = cuts[index + 1] ?? until;
    while (runs[first].end <= start) first++;
    let last = first;
    while (runs[last].end < end) last++;
    const inside = runs.slice(first, last + 1);
    const fullest = inside.reduce((a, b) => (b.booked[column] > a.booked[column] ? b : a));
    peaks.push(Math.max(start, fullest.start));
    /** @param {"capacity" | "booked" | "free"} figure @param {(a: number, b: number) => number} pick */
    const extremes = (figure, pick) => {
      const extreme = (/** @type {number} */ at) =>
        inside.map((run) => run[figure][at]).reduce((a, b) => pick(a, b));
      return Object.fromEntries(plan.resources.map((name, at) => [name, extreme(at)]));
    };
    const [capacity, free] = [extremes("capacity", Math.min), extremes("free", Math.min)];
    return { start, end, capacity, booked: extremes("booked", Math.max), free };
  });

  const hours = (/** @type {"capacity" | "booked"} */ figure) =>
    runs.reduce((sum, run) => sum + (run[figure][column] * (run.end - run.start)) / HOUR, 0);
  const stack = {
    resource,
    installed: pools.reduce((sum, pool) => sum + pool.nodes * pool.size[column], 0),
    capacity_hours: hours("capacity"),
    booked_hours: hours("booked"),
    holders: holders.map(({ name, hours, held }) => ({
      name,
      hours,
      amounts: held.at(peaks).flat(),
    })),
  };
  return { labels: query.labels, items, stack };
}

/**
 * Adds the blocks in the scope to `booked`, and returns those who hold most.
 * @param {StoredPlan} plan @param {TimelineQuery} query @param {boolean[]} isUnder @param {Sum} booked
 */
function book(plan, query, isUnder, booked) {
  const { from, until } = query;
  const column = plan.resources.indexOf(query.resource);
  /** @type {Map<string, { name: string, hours: number, spans: number[] }>} */
  const holders = new Map();
  for (const { user, queue, stages, bookings } of plan.reservations) {
    const name = query.by === "queue" ? queue : user;
    for (const booking of bookings) {
      for (const [stage, pool, start, end, containers] of booking[3]) {
        if (start >= until || end <= from || !isUnder[pool]) continue;
        const size = stages[stage][2];
        booked.add(start, end, size, containers);
        if (size[column] === 0) continue;
        let holder = holders.get(name);
        if (!holder) holders.set(name, (holder = { name, hours: 0, spans: [] }));
        holder.hours +=
          (size[column] * containers * (Math.min(end, until) - Math.max(start, from))) / HOUR;
        holder.spans.push(start, end, size[column] * containers);
      }
    }
  }
  const ranked = [...holders.values()].sort(
    (a, b) => b.hours - a.hours || (a.name < b.name ? -1 : 1),
  );
  return ranked.slice(0, HOLDERS).map(({ name, hours, spans }) => {
    const held = new Sum(1, query);
    for (let at = 0; at < spans.length; at += 3)
      held.add(spans[at], spans[at + 1], [1], spans[at + 2]);
    return { name, hours, held };
  });
}
