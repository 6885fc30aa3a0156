// The data inside a report file as a source.

import { ganttOf } from "./report-gantt.js";
import { timelineOf } from "./report-timeline.js";

const REFUSALS = 25;

export const isReport = () => document.getElementById("report") !== null;

/** @param {string} id */
function unpack(id) {
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** @param {number} wanted which of the file's plans @returns {Promise<Source>} */
export async function openReport(wanted) {
  /** @type {Cover} */
  const cover = await unpack("report").json();
  const index = wanted in cover.plans ? wanted : 0;
  /** @type {StoredPlan} */
  const plan = await unpack(`plan-${index}`).json();
  /** @type {Promise<string[]> | undefined} */
  let lines;

  /** Details are most of the file, so they stay packed until one is wanted. @param {number} id */
  async function details(id) {
    lines ??= unpack(`details-${index}`)
      .text()
      .then((text) => text.split("\n"));
    const line = (await lines)[id - 1];
    if (!line) throw new Error(`there is no reservation ${id}`);
    return /** @type {Reservation & { moves?: StoredMove[] }} */ (JSON.parse(line));
  }

  return {
    overview: plan,
    cover,
    now: () => plan.now,
    timeline: async (query) => timelineOf(plan, query),
    gantt: async (query) => ganttOf(plan, query),
    async reservation(id) {
      const reservation = await details(id);
      const first = {
        at: reservation.submitted,
        kind: reservation.status === "rejected" ? "rejected" : "accepted",
      };
      const moves = (reservation.moves ?? []).map(({ at, from, to, room_for }) => {
        const why = room_for
          ? { room_for: { name: room_for } }
          : { reason: "because of an outage" };
        return { at, kind: "moved", from, start: to, ...why };
      });
      return { reservation, history: [first, ...moves] };
    },
    async refusals(name, cursor) {
      const found = plan.refusals.filter(([, own]) => !name || own === name);
      const end = Number(cursor) + REFUSALS;
      const items = await Promise.all(found.slice(Number(cursor), end).map(([id]) => details(id)));
      return { items, next: end < found.length ? String(end) : null };
    },
    shortfalls: async () => plan.shortfalls,
  };
}
