// The controls that choose what the timeline and the rows show.

import { button, field, fill, h, select } from "./dom.js";
import { DAY, HOUR, onTheWall } from "./format.js";
import { stackedBy } from "./legend.js";
import { adjust, follow, go, pan, show, state, zoom } from "./state.js";

/** With more labels than this, they are only suggested as one types. */
const CHIPS = 10;
/** @type {[string, number][]} */
const LENGTHS = [
  ["Hour", HOUR],
  ["Day", DAY],
  ["Week", 7 * DAY],
  ["Month", 31 * DAY],
  ["Year", 365 * DAY],
];

/** Labels, resource and stacking. @param {Overview} overview @param {() => string} resource the one in view @returns {View} */
export function scopeControls(overview, resource) {
  const choose = (/** @type {string} */ labels) => go({ labels: labels.trim() || "ALL", page: 0 });
  const labels = h("input", {
    class: "expression",
    list: "known-labels",
    placeholder: "ALL",
    spellcheck: "false",
    autocomplete: "off",
    title: "A label, or an expression such as gpu && !a100",
    onchange: ({ target }) => choose(target.value),
  });
  const resources = select([], (resource) => go({ resource, page: 0 }));
  const by = select(
    [
      ["user", "User"],
      ["queue", "Queue"],
    ],
    (by) => go({ by }),
  );
  const [known, chips] = [
    h("datalist", { id: "known-labels" }),
    h("div", { class: "chips", role: "group", "aria-label": "Known labels" }),
  ];
  const element = h(
    "div",
    { class: "scope" },
    field("Labels", labels),
    field("Resource", resources),
    field("Stack by", by),
    chips,
    known,
  );
  let shown = "";

  function refresh() {
    const latest = JSON.stringify([overview.labels, overview.resources, state.labels, resource()]);
    if (latest === shown) return;
    shown = latest;
    const names = ["ALL", ...overview.labels, "NO_LABEL"];
    const chip = (/** @type {string} */ name) =>
      button(name, () => choose(name), {
        "aria-pressed": String(name === state.labels),
        "data-key": `label ${name}`,
      });
    const rest = names.length - CHIPS;
    const more = button(
      `${rest} more…`,
      () => ((labels.value = ""), labels.focus(), labels.showPicker()),
      { class: "quiet" },
    );
    fill(chips, overview.labels.length > 0 && names.slice(0, CHIPS).map(chip), rest > 0 && more);
    fill(
      known,
      names.map((value) => h("option", { value })),
    );
    fill(
      resources,
      overview.resources.map((value) => h("option", { value }, value)),
    );
    resources.value = resource();
  }
  follow(["labels"], () => (labels.value = state.labels === "ALL" ? "" : state.labels));
  follow(["by"], () => (by.value = stackedBy()));
  return { element, refresh };
}

/** @param {() => number} now @param {() => void} fit shows all that is booked */
export function rangeControls(now, fit) {
  const length = () => state.until - state.from;
  const group = (/** @type {string} */ name, /** @type {Child[]} */ ...buttons) =>
    h("div", { class: "buttons", role: "group", "aria-label": name }, buttons);
  const named = (/** @type {string} */ name) => ({ "aria-label": name, title: name });
  const lengths = LENGTHS.map(([name, length]) =>
    button(name, () => show(state.from, state.from + length)),
  );
  const day = h("input", {
    type: "date",
    ...named("First day in view"),
    onchange() {
      // A year that is half typed is an early one.
      if (!(day.valueAsNumber > 0)) return;
      const start = midnight(day.valueAsNumber);
      show(start, start + length());
    },
  });
  follow(["from", "until", "zone"], () => {
    LENGTHS.forEach(([, each], index) => (lengths[index].ariaPressed = String(each === length())));
    if (document.activeElement !== day) day.value = onTheWall(state.from).slice(0, 10);
  });
  return h(
    "div",
    { class: "range" },
    day,
    group(
      "Move",
      button("‹", () => pan(-0.5), named("Earlier")),
      button("Now", () => show(now() - length() * 0.05, now() + length() * 0.95)),
      button("›", () => pan(0.5), named("Later")),
    ),
    group(
      "Zoom",
      button("−", () => zoom(2), named("Zoom out")),
      button("Fit", fit, { title: "Show all that is booked" }),
      button("+", () => zoom(0.5), named("Zoom in")),
    ),
    group("Length", ...lengths),
  );
}

/** When the day that starts at `utc` in UTC starts in the zone. @param {number} utc */
function midnight(utc) {
  const offset = (/** @type {number} */ time) =>
    Date.parse(`${onTheWall(time).replace(" ", "T")}Z`) - time;
  return utc - offset(utc - offset(utc));
}

/** Search, status, and the user or queue that was picked in the legend. */
export function rowFilters() {
  const search = h("input", {
    type: "search",
    placeholder: "Name, user or queue",
    "aria-label": "Find reservations",
    oninput: ({ target }) => adjust({ find: target.value.trim(), page: 0 }),
  });
  const statuses = [
    ["", "Any status"],
    ["accepted", "Accepted"],
    ["at-risk", "At risk"],
    ["evicted", "Evicted"],
    ["cancelled", "Cancelled"],
  ];
  const status = select(statuses, (status) => go({ status, page: 0 }));
  status.ariaLabel = "Status";
  const picked = h("div", { class: "chips" });
  follow(["find", "status", "user", "queue"], () => {
    if (search.value.trim() !== state.find) search.value = state.find;
    status.value = state.status;
    const keys = /** @type {const} */ (["user", "queue"]).filter((key) => state[key]);
    fill(
      picked,
      keys.map((key) =>
        button(`${key}: ${state[key]} ×`, () => go({ [key]: "", page: 0 }), {
          "aria-pressed": "true",
        }),
      ),
    );
  });
  return [picked, search, status];
}

/** @param {string} what @param {(format: string) => unknown} save */
export function exportButtons(what, save) {
  const buttons = ["CSV", "JSON"].map((format) =>
    button(format, () => save(format.toLowerCase()), {
      "aria-label": `Export ${what} as ${format}`,
      title: `Export ${what} as ${format}`,
    }),
  );
  return h("div", { class: "buttons" }, h("span", { class: "hint" }, "Export"), buttons);
}
