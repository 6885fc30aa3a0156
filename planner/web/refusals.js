// What was turned away: summed by label, and one by one.

import { badge, button, fill, h, oneAtATime, problem, refill, sentence, table } from "./dom.js";
import { amount, instant, number } from "./format.js";
import { adjust, follow, go, state } from "./state.js";

const CAUSES = ["busy", "policy", "never-fits"];
const SHOWN = 12;

/** @param {Source} source @returns {View} */
export function refusalsView(source) {
  const [sums, list, pager] = [h("div"), h("div"), h("div", { class: "pager" })];
  const search = h("input", {
    type: "search",
    placeholder: "Exact name of a request",
    "aria-label": "Name of a request",
    oninput: ({ target }) => adjust({ name: target.value.trim() }),
  });
  const period = source.desk ? "in the last 7 days" : "in this plan";
  const element = h(
    "div",
    { class: "stack" },
    h(
      "section",
      { class: "card" },
      h("h2", {}, "What the cluster is short of"),
      h(
        "p",
        { class: "hint" },
        `Requests refused ${period}, by the labels of the stage that found no place.`,
      ),
      sums,
    ),
    h(
      "section",
      { class: "card" },
      h("div", { class: "heading" }, h("h2", {}, "Recent refusals"), search),
      list,
      pager,
    ),
  );
  /** The cursors of the pages that led here. */
  let cursors = [""];
  let showsAll = false;

  const loadSums = oneAtATime(async () => {
    try {
      const all = await source.shortfalls();
      const showAll = () => ((showsAll = true), loadSums());
      const shown = showsAll ? all : all.slice(0, SHOWN);
      refill(
        sums,
        all.length > 0
          ? shortfallTable(shown, source.overview.resources)
          : h("p", { class: "empty" }, `Nothing was refused ${period}.`),
        shown.length < all.length &&
          h("div", { class: "pager" }, button(`Show all ${all.length}`, showAll)),
      );
    } catch (error) {
      refill(sums, problem(error));
    }
  });

  const loadList = oneAtATime(async () => {
    try {
      const { items, next } = await source.refusals(state.name, cursors[cursors.length - 1]);
      const none = state.name
        ? "No refused request has that name."
        : "A request that is refused shows here, with the reason.";
      refill(
        list,
        items.length > 0
          ? h("ul", { class: "refusals" }, items.map(refusal))
          : h("p", { class: "empty" }, none),
      );
      const turn = (/** @type {string[]} */ to) => () => ((cursors = to), loadList());
      fill(
        pager,
        (next || cursors.length > 1) && [
          button("Newer", turn(cursors.slice(0, -1)), {
            disabled: cursors.length === 1,
            "data-key": "newer",
          }),
          button("Older", turn([...cursors, next ?? ""]), { disabled: !next, "data-key": "older" }),
        ],
      );
    } catch (error) {
      refill(list, problem(error));
    }
  });

  follow(["name"], () => {
    if (search.value.trim() !== state.name) search.value = state.name;
    cursors = [""];
    if (element.isConnected) loadList();
  });
  return { element, refresh: () => (loadSums(), loadList()) };
}

/** @param {Shortfall[]} shortfalls @param {string[]} resources */
function shortfallTable(shortfalls, resources) {
  const total = (/** @type {Shortfall} */ { causes }) =>
    Object.values(causes).reduce((a, b) => a + b);
  const asked = resources.filter((resource) =>
    shortfalls.some(({ hours }) => Object.hasOwn(hours, resource)),
  );
  const rows = shortfalls.map((shortfall) => {
    const { labels, causes, hours } = shortfall;
    const parts = CAUSES.filter((cause) => causes[cause]).map((cause) => {
      const part = h("i", { "data-kind": cause });
      part.style.width = `${(100 * causes[cause]) / total(shortfalls[0])}%`;
      return part;
    });
    const look = () => go({ view: "timeline", labels, page: 0 });
    const inHours = (/** @type {string} */ resource) =>
      resource === "memory" ? amount(resource, hours[resource]) : number(hours[resource]);
    return [
      button(labels, look, {
        class: "link",
        title: "Show these nodes on the timeline",
        "data-key": `labels ${labels}`,
      }),
      h("span", { class: "meter", "aria-hidden": "true" }, parts),
      ...CAUSES.map((cause) => (causes[cause] ? number(causes[cause]) : "–")),
      ...asked.map((resource) => (Object.hasOwn(hours, resource) ? inHours(resource) : "–")),
    ];
  });
  return table(
    ["Labels", "Requests", ...CAUSES.map(badge), ...asked.map((name) => `${name} × hours`)],
    rows,
    "figures shortfalls",
  );
}

/** @param {Reservation} reservation */
function refusal({ id, name, user, queue, submitted, cause = "", reason = "" }) {
  return h(
    "li",
    {},
    h(
      "div",
      {},
      button(name, () => go({ panel: String(id) }), { class: "link", "data-key": String(id) }),
      badge(cause),
      h("span", { class: "hint" }, `${user} · ${queue} · ${instant(submitted)}`),
    ),
    h("p", {}, sentence(reason)),
  );
}
