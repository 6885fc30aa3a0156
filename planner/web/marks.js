// What a chosen reservation, or a dry run, adds to the chart and the rows.

import { matcher } from "./expression.js";
import { hull, parseAmount, withTimes } from "./format.js";
import { joined } from "./report-gantt.js";

/** The window that was asked for; of a series, the first. @param {Reservation} reservation @returns {Span} */
const windowOf = ({ request, submitted }) =>
  withTimes({ start: request.arrival ?? submitted, end: request.deadline });

/** When it runs, or wanted to; of a series, its first block. @param {Reservation} reservation */
export function spanOf(reservation) {
  const blocks = (reservation.allocation ?? []).map(withTimes);
  return hull(reservation.request.repeat ? blocks.slice(0, 1) : blocks) ?? windowOf(reservation);
}

/**
 * What a dry run would add of `resource` under `labels`, as stretches that do not overlap.
 * @param {Reservation} trial @param {string} labels @param {string} resource @param {string[]} known
 */
export function additions({ allocation = [], request }, labels, resource, known) {
  const matches = matcher(labels, known);
  /** @type {Map<number, number>} */
  const changes = new Map();
  for (const block of allocation.filter((block) => matches(block.partition)).map(withTimes)) {
    const amount =
      block.containers * parseAmount(request.stages[block.stage].resources[resource] ?? 0);
    changes.set(block.start, (changes.get(block.start) ?? 0) + amount);
    changes.set(block.end, (changes.get(block.end) ?? 0) - amount);
  }
  const times = [...changes.keys()].sort((a, b) => a - b);
  let amount = 0;
  return times.slice(0, -1).map((start, index) => ({
    start,
    end: times[index + 1],
    amount: (amount += changes.get(start) ?? 0),
  }));
}

/** @param {Reservation} trial @returns {Row} */
export function trialRow(trial) {
  const { name, user, queue, allocation = [], request } = trial;
  const [fits, window] = [trial.status === "accepted", [windowOf(trial)]];
  const bars = joined(allocation.map(withTimes), 0).map((span) => ({
    ...span,
    stage: 0,
    name: null,
  }));
  const [windows, lost] = fits ? [window, []] : [[], window];
  return {
    id: 0,
    name,
    user,
    queue,
    status: fits ? "dry-run" : "no-place",
    repeats: Boolean(request.repeat),
    hours: 0,
    windows,
    lost,
    bars,
  };
}
