// The HTTP API as a source.

import { withTimes } from "./format.js";

const REFUSALS = 25;
/** While the plan keeps changing, the page catches up this often. */
const PAUSE = 1000;

export class Unauthorized extends Error {}

/**
 * Calls the server. A refusal is an answer, and any other failure is thrown.
 * @param {string} path relative, so that a proxy may put the server under a prefix
 * @param {{ token?: string, method?: string, query?: object, body?: object }} call
 */
export async function call(path, { token, method = "GET", query = {}, body }) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, {
    method,
    cache: "no-store",
    headers: {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: body && JSON.stringify(body),
  }).catch(() => Promise.reject(new Error("the server cannot be reached")));
  const answer = await response
    .json()
    .catch(() => ({ error: `the server answered ${response.status}` }));
  if (answer.error) throw new (response.status === 401 ? Unauthorized : Error)(answer.error);
  return answer;
}

/** @param {string} token @param {() => void} signedOut called if the token is revoked @returns {Promise<Source>} */
export async function connect(token, signedOut) {
  const get = (/** @type {string} */ path, query = {}) => call(`v1/${path}`, { token, query });
  const ranged = (/** @type {Scope} */ query) => {
    const [from, until] = [query.from, query.until].map((time) => new Date(time).toISOString());
    return { ...query, from, until };
  };
  /** @type {Overview} */
  const overview = { timezone: null, resources: [], labels: [] };
  let skew = 0;

  async function look() {
    const [status, labels] = await Promise.all([get("status"), get("labels")]);
    const names = labels.items.map((/** @type {{ name: string }} */ label) => label.name);
    Object.assign(overview, {
      timezone: status.timezone,
      resources: status.resources,
      labels: names,
    });
    skew = Date.parse(status.now) - Date.now();
    return status;
  }
  const first = await look();

  /** @param {(isOnline: boolean) => void} changed */
  async function watch(changed) {
    let after = first.last_event;
    for (let isOnline = true; ;) {
      try {
        // Outages and others' bookings may bring no event that this user sees, hence the short wait.
        if (isOnline) await get("events", { after, wait: "10s" });
        after = (await look()).last_event;
        isOnline = true;
      } catch (error) {
        if (error instanceof Unauthorized) return signedOut();
        isOnline = false;
      }
      changed(isOnline);
      await new Promise((wake) => setTimeout(wake, PAUSE));
      // Frames stop while the tab is hidden, and so does this.
      await new Promise(requestAnimationFrame);
    }
  }

  /** @param {number} reservation @returns {Promise<Happening[]>} */
  async function history(reservation) {
    /** @type {Happening[]} */
    const items = [];
    for (let page = { after: 0, more: true, items: [] }; page.more;) {
      page = await get("events", { reservation, after: page.after });
      items.push(...page.items);
    }
    return items;
  }

  return {
    overview,
    now: () => Date.now() + skew,
    async timeline(query) {
      const timeline = await get("timeline", ranged(query));
      return { ...timeline, items: timeline.items.map(withTimes) };
    },
    async gantt(query) {
      const { total, extent, items } = await get("gantt", ranged(query));
      for (const row of items) {
        for (const spans of ["windows", "lost", "bars"]) row[spans] = row[spans].map(withTimes);
      }
      return { total, extent: extent && withTimes(extent), items };
    },
    async reservation(id) {
      const [reservation, events] = await Promise.all([get(`reservations/${id}`), history(id)]);
      return { reservation, history: events };
    },
    refusals: (name, cursor) =>
      get("reservations", {
        status: "rejected",
        newest_first: true,
        limit: REFUSALS,
        name,
        cursor,
      }),
    shortfalls: async () => (await get("shortfalls")).items,
    desk: {
      you: first.you,
      queues: first.queues,
      book: (body, dry_run) =>
        call("v1/reservations", { token, method: "POST", query: { dry_run }, body }),
      cancel: (id) => call(`v1/reservations/${id}`, { token, method: "DELETE" }),
      watch,
    },
  };
}
