// Saving what is in view as CSV or JSON.

import { hull, rfc3339 } from "./format.js";

/** The most that the server gives; a timeline with no more changes than this is exact. */
const POINTS = 100_000;

/** Text is quoted, with an apostrophe before what a spreadsheet would run as a formula. @param {string | number} value */
function cell(value) {
  if (typeof value === "number") return String(value);
  return `"${/^\s*[=+\-@]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/** @param {string} name @param {string} format @param {object} json @param {(string | number)[][]} rows */
function save(name, format, json, rows) {
  // Without the byte order mark, Excel reads the file in a legacy encoding.
  const text =
    format === "json"
      ? JSON.stringify(json)
      : `\ufeff${rows.map((row) => row.map(cell).join(",")).join("\n")}`;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(
    new Blob([text, "\n"], { type: format === "json" ? "application/json" : "text/csv" }),
  );
  link.download = `${name}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** @param {Source} source @param {TimelineQuery} query @param {string} format */
export async function exportTimeline(source, query, format) {
  const timeline = await source.timeline({ ...query, points: POINTS });
  const items = timeline.items.map((room) => ({
    ...room,
    start: rfc3339(room.start),
    end: rfc3339(room.end),
  }));
  const { resource, holders } = timeline.stack;
  const figures = /** @type {const} */ (["capacity", "booked", "free"]);
  const columns = Object.keys(items[0].capacity)
    .sort()
    .flatMap((name) => figures.map((figure) => ({ name, figure })));
  const heading = [
    "start",
    "end",
    ...columns.map(({ name, figure }) => `${figure} ${name}`),
    ...holders.map(({ name }) => `${resource} of ${name}`),
  ];
  const rows = items.map((room, index) => [
    room.start,
    room.end,
    ...columns.map(({ name, figure }) => room[figure][name]),
    ...holders.map(({ amounts }) => amounts[index]),
  ]);
  save("timeline", format, { ...timeline, items }, [heading, ...rows]);
}

/** @param {Source} source @param {GanttQuery} query @param {string} format */
export async function exportReservations(source, query, format) {
  const gantt = await source.gantt({ ...query, points: 1, offset: 0, limit: 2 ** 31 });
  const items = gantt.items
    .toSorted((a, b) => a.id - b.id)
    .map(({ id, name, user, queue, status, hours, bars }) => {
      const span = hull(bars);
      const [start, end] = span ? [span.start, span.end].map(rfc3339) : [null, null];
      return { id, name, user, queue, status, start, end, hours };
    });
  const heading = [
    "id",
    "name",
    "user",
    "queue",
    "status",
    "start",
    "end",
    `hours of ${query.resource}`,
  ];
  const rows = items.map((item) => Object.values(item).map((value) => value ?? ""));
  save("reservations", format, { resource: query.resource, items }, [heading, ...rows]);
}
