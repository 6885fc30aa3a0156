// A report's rows. The server's come from src/analysis/gantt.rs, and a test holds the two equal.

import { HOUR } from "./format.js";
import { poolsUnder } from "./report-timeline.js";

/** @param {StoredPlan} plan @param {GanttQuery} query @returns {Gantt} */
export function ganttOf(plan, query) {
  const { from, until } = query;
  const [column, isUnder] = [
    plan.resources.indexOf(query.resource),
    poolsUnder(plan, query.labels),
  ];
  const find = query.find.toLowerCase();
  const isWanted = (/** @type {StoredReservation} */ { name, user, queue }) =>
    (!query.user || query.user === user) &&
    (!query.queue || query.queue === queue) &&
    (!find || [name, user, queue].some((text) => text.toLowerCase().includes(find)));
  /** @type {Map<string, boolean>} */
  const meets = new Map();
  const couldRunHere = (/** @type {StoredReservation} */ { stages }) =>
    stages.some(([, labels]) => {
      if (!meets.has(labels))
        meets.set(
          labels,
          poolsUnder(plan, labels).some((is, pool) => is && isUnder[pool]),
        );
      return meets.get(labels);
    });

  // Of one-offs, and of series.
  const extents = [0, 1].map(() => ({ start: Infinity, end: -Infinity }));
  const found = [];
  for (const reservation of plan.reservations) {
    if (!isWanted(reservation)) continue;
    const [bookings, extent] = [
      /** @type {StoredReservation["bookings"]} */ ([]),
      extents[Number(reservation.repeats)],
    ];
    let hours = 0;
    for (const booking of reservation.bookings) {
      let [first, last] = booking[2] && couldRunHere(reservation) ? booking : [Infinity, -Infinity];
      let isInRange = first < until && last > from;
      for (const [stage, pool, start, end, containers] of booking[3]) {
        if (!isUnder[pool]) continue;
        isInRange ||= start < until && end > from;
        first = Math.min(first, start);
        last = Math.max(last, end);
        const inside = Math.max(0, Math.min(end, until) - Math.max(start, from));
        hours += (inside / HOUR) * (reservation.stages[stage][2][column] * containers);
      }
      extent.start = Math.min(extent.start, first);
      extent.end = Math.max(extent.end, last);
      if (isInRange) bookings.push(booking);
    }
    if (bookings.length === 0) continue;
    const status = bookings.every((booking) => booking[2]) ? "evicted" : "accepted";
    if (!query.status || query.status === status)
      found.push({ reservation, bookings, status, hours });
  }

  const gap = Math.floor((until - from) / query.points);
  const page = found
    .sort((a, b) => b.hours - a.hours)
    .slice(query.offset, query.offset + query.limit);
  const items = page.map(
    ({ reservation: { id, name, user, queue, repeats, stages }, bookings, status, hours }) => {
      const windows = (/** @type {boolean} */ isLost) =>
        joined(
          bookings
            .filter((booking) => booking[2] === isLost)
            .map(([start, end]) => ({ start, end })),
          gap,
        );
      /** @type {Span[][]} */
      const spans = stages.map(() => []);
      for (const [stage, pool, start, end] of bookings.flatMap((booking) => booking[3])) {
        if (isUnder[pool]) spans[stage].push({ start, end });
      }
      const bars = spans.flatMap((own, stage) =>
        joined(own, gap).map((span) => ({ stage, name: stages[stage][0], ...span })),
      );
      return {
        id,
        name,
        user,
        queue,
        status,
        repeats,
        hours,
        windows: windows(false),
        lost: windows(true),
        bars,
      };
    },
  );
  return {
    total: found.length,
    extent: items.length ? null : (extents.find(({ start, end }) => start < end) ?? null),
    items,
  };
}

/** `spans` in order, with those that are no more than `gap` apart made one. @param {Span[]} spans @param {number} gap */
export function joined(spans, gap) {
  /** @type {Span[]} */
  const kept = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = kept.at(-1);
    if (last && start <= last.end + gap) last.end = Math.max(last.end, end);
    else kept.push({ start, end });
  }
  return kept;
}
