// What is being looked at, kept in the URL so that a view can be shared and Back works.

import { DAY, MINUTE, rfc3339 } from "./format.js";

const SHORTEST = 2 * MINUTE;
const LONGEST = 400 * DAY;
const LAST = Date.UTC(9999, 0);

/** @type {State} */
const DEFAULTS = {
  view: "timeline",
  plan: "0",
  labels: "ALL",
  resource: "",
  by: "user",
  zone: "",
  find: "",
  user: "",
  queue: "",
  status: "",
  name: "",
  panel: "",
  from: 0,
  until: 0,
  page: 0,
};
const KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));

/** @type {State} */
export const state = { ...DEFAULTS, ...fromUrl() };
/** @type {{ keys: (keyof State)[], listener: () => void }[]} */
const listeners = [];
let saving = 0;

/** @returns {Partial<State>} */
function fromUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const texts = KEYS.map((key) => [key, given.get(key) || DEFAULTS[key]]);
  const { from, until, page, ...rest } = Object.fromEntries(texts);
  const range =
    from &&
    until &&
    Date.parse(from) < Date.parse(until) &&
    bounded(Date.parse(from), Date.parse(until));
  return { ...rest, ...range, page: Math.max(0, parseInt(page) || 0) };
}

/** The URL of the present state with `changes`. @param {Partial<State>} changes */
export function link(changes = {}) {
  const next = { ...state, ...changes };
  const texts = { ...next, from: rfc3339(next.from), until: rfc3339(next.until) };
  const pairs = KEYS.filter((key) => next[key] !== DEFAULTS[key]).map((key) => [
    key,
    String(texts[key]),
  ]);
  return `#${String(new URLSearchParams(pairs)).replaceAll("%3A", ":")}`;
}

/** @param {Partial<State>} changes */
function apply(changes) {
  const changed = KEYS.filter((key) => key in changes && changes[key] !== state[key]);
  Object.assign(state, changes);
  for (const { keys, listener } of listeners) {
    if (keys.some((key) => changed.includes(key))) listener();
  }
}

/** A step that Back undoes. @param {Partial<State>} changes */
export function go(changes) {
  history.replaceState(null, "", link());
  if (link(changes) !== link()) history.pushState(null, "", link(changes));
  apply(changes);
}

/** One of many small steps, as in a drag. Browsers limit how often the URL may change. @param {Partial<State>} changes */
export function adjust(changes) {
  apply(changes);
  clearTimeout(saving);
  saving = setTimeout(() => history.replaceState(null, "", link()), 150);
}

/** Calls `listener` whenever one of `keys` changes. @param {(keyof State)[]} keys @param {() => void} listener */
export function watch(keys, listener) {
  listeners.push({ keys, listener });
}

/** As `watch`, and once now. @param {(keyof State)[]} keys @param {() => void} listener */
export function follow(keys, listener) {
  watch(keys, listener);
  listener();
}

/** The nearest range that can be shown, in whole seconds. @param {number} from @param {number} until */
function bounded(from, until) {
  const seconds = (/** @type {number} */ time) => Math.round(time / 1000) * 1000;
  const length = seconds(Math.min(LONGEST, Math.max(SHORTEST, until - from)));
  const start = seconds(Math.min(LAST - length, Math.max(0, from)));
  return { from: start, until: start + length };
}

/** @param {number} from @param {number} until */
export const show = (from, until) => adjust({ ...bounded(from, until), page: 0 });

/** Shows `span` with a margin. @param {Span} span @param {number} margin as a share of its length */
export function frame({ start, end }, margin = 0.04) {
  const around = Math.ceil(((end - start) * margin) / MINUTE) * MINUTE;
  show(start - around, end + around);
}

/** @param {number} share of the range, later if positive */
export function pan(share) {
  const by = (state.until - state.from) * share;
  show(state.from + by, state.until + by);
}

/** @param {number} factor of the length @param {number} anchor the place that stays, from 0 to 1 */
export function zoom(factor, anchor = 0.5) {
  const length = state.until - state.from;
  const next = Math.min(LONGEST, Math.max(SHORTEST, length * factor));
  const from = state.from + (length - next) * anchor;
  show(from, from + next);
}

addEventListener("popstate", () => {
  clearTimeout(saving);
  apply(fromUrl());
});
