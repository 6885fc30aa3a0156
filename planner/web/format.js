// Times and amounts in words.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The zone that times are shown and typed in. */
export let zone = LOCAL_ZONE;
let calendar = calendarOf(zone);

/** @param {string} timeZone */
function calendarOf(timeZone) {
  const [day, time] = /** @type {const} */ ([
    { weekday: "short", day: "numeric", month: "short", year: "numeric" },
    { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
  ]);
  return new Intl.DateTimeFormat("en-US", { timeZone, ...day, ...time });
}

/** @param {string} name */
export function useZone(name) {
  if (name !== zone) [zone, calendar] = [name, calendarOf(name)];
}

/** The parts of `time` on the wall clock. @param {number | string} time */
export function wallClock(time) {
  const parts = calendar.formatToParts(new Date(time)).map(({ type, value }) => [type, value]);
  const { weekday, day, month, year, hour, minute, second } = Object.fromEntries(parts);
  const clock = `${hour}:${minute}${second === "00" ? "" : `:${second}`}`;
  return { clock, date: `${weekday} ${day} ${month}`, month, year };
}

/** `Mon 4 Mar 09:00`. @param {number | string} time */
export function instant(time) {
  const { date, clock } = wallClock(time);
  return `${date} ${clock}`;
}

/** `Mon 4 Mar 2030, 09:00`. @param {number | string} time */
export function fullInstant(time) {
  const { date, year, clock } = wallClock(time);
  return `${date} ${year}, ${clock}`;
}

/** `Mon 4 Mar 09:00 – 12:00`. @param {number | string} start @param {number | string} end */
export function stretch(start, end) {
  const [a, b] = [wallClock(start), wallClock(end)];
  if (a.year !== b.year) return `${fullInstant(start)} – ${fullInstant(end)}`;
  return `${a.date} ${a.clock} – ${a.date === b.date ? "" : `${b.date} `}${b.clock}`;
}

/** @type {Map<string, Intl.DateTimeFormat>} */
const walls = new Map();

/** `2030-03-04 09:00:00`, which is how Swedish writes it. @param {number} time */
export function onTheWall(time) {
  const wall =
    walls.get(zone) ??
    new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
  walls.set(zone, wall);
  return wall.format(time);
}

/** RFC 3339 in UTC, as the server writes it. @param {number} time */
export const rfc3339 = (time) => new Date(time).toISOString().replace(".000", "");

/** @param {number} value */
export const number = (value) =>
  value.toLocaleString("en-US", { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 });

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const MEMORY_UNITS = ["MiB", "GiB", "TiB", "PiB"];

/** The unit that suits that much of `resource`. @param {string} resource @param {number} value */
export function unitOf(resource, value) {
  if (resource !== "memory") return { name: resource, size: 1 };
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, Math.abs(value) / 2)) / 10));
  return { name: MEMORY_UNITS[power], size: 1024 ** power };
}

/** `64 gpu`, `1.5 TiB`. @param {string} resource @param {number} value @param {number} scale */
export function amount(resource, value, scale = value) {
  const unit = unitOf(resource, scale);
  return `${number(value / unit.size)} ${unit.name}`;
}

/** An amount as a definition has it: a number, or memory such as `8GiB`. @param {string | number} value */
export function parseAmount(value) {
  const power = MEMORY_UNITS.findIndex((unit) => String(value).endsWith(unit));
  return parseFloat(String(value)) * 1024 ** Math.max(0, power);
}

/** @param {string[]} labels */
export const partition = (labels) => labels.join("+") || "NO_LABEL";

/** From the first start to the last end. @param {Span[]} spans @returns {Span | null} */
export function hull(spans) {
  if (spans.length === 0) return null;
  return spans.reduce((a, b) => ({
    start: Math.min(a.start, b.start),
    end: Math.max(a.end, b.end),
  }));
}

/** @template {{ start: string, end: string }} T @param {T} item */
export const withTimes = (item) => ({
  ...item,
  start: Date.parse(item.start),
  end: Date.parse(item.end),
});
