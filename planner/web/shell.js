// The frame of the page: the header, the view that is chosen, and the panel beside it.

import { bookingPanel } from "./booking.js";
import { detailsPanel } from "./details.js";
import { button, fill, focusKey, h, select } from "./dom.js";
import { LOCAL_ZONE, useZone } from "./format.js";
import { refusalsView } from "./refusals.js";
import { signOut } from "./sign-in.js";
import { follow, go, link, state, watch } from "./state.js";
import { summaryView } from "./summary.js";
import { timelineView } from "./timeline.js";

/** @param {Source} source */
export function shell(source) {
  const { desk, cover } = source;
  const zones = zoneChooser(source.overview);
  const timeline = timelineView(source);
  /** @type {Map<string, View>} */
  const views = new Map([
    ["timeline", timeline],
    ["refusals", refusalsView(source)],
  ]);
  if (cover) views.set("summary", summaryView(cover.sheets));
  const viewName = () => (views.has(state.view) ? state.view : "timeline");

  const [tabs, main] = [h("nav", { "aria-label": "Views" }), h("main")];
  const aside = h("aside", { class: "card", tabindex: -1, "aria-labelledby": "panel-title" });
  const pulse = h("span", { class: "pulse", role: "status" }, "Live");
  const mayBook = desk && desk.queues.length > 0;
  const header = h(
    "header",
    {},
    h("h1", { class: "brand" }, "resplan"),
    tabs,
    h(
      "div",
      { class: "session" },
      desk && pulse,
      cover && planChooser(cover.plans),
      zones,
      desk && [
        h("span", { class: "you" }, desk.you.user),
        button("Sign out", signOut, { class: "quiet" }),
      ],
    ),
    mayBook &&
      button("New booking", () => go({ view: "timeline", panel: "book" }), {
        class: "primary",
        "data-key": "book",
      }),
  );
  fill(document.body, header, h("div", { class: "workspace" }, main, aside));

  /** @type {View | undefined} */
  let panel;
  let opener = "";
  const refresh = () => [views.get(viewName()), panel].forEach((view) => view?.refresh());

  follow(["view"], () => {
    const tab = (/** @type {string} */ view) => {
      const onclick = (/** @type {Event} */ event) => (event.preventDefault(), go({ view }));
      const properties = {
        href: link({ view }),
        onclick,
        "data-key": view,
        "aria-current": view === viewName() && "page",
      };
      return h("a", properties, view[0].toUpperCase() + view.slice(1));
    };
    fill(tabs, [...views.keys()].map(tab));
    fill(main, views.get(viewName())?.element);
    views.get(viewName())?.refresh();
  });

  follow(["panel"], () => {
    const [shown, id] = [state.panel, Number(state.panel)];
    /** @type {Stagehand} */
    const stagehand = {
      mark: (it) => state.panel === shown && timeline.mark(it),
      changed: refresh,
    };
    timeline.mark(null);
    if (shown === "book" && mayBook) panel = bookingPanel(source.overview, desk, stagehand);
    else
      panel = Number.isSafeInteger(id) && id > 0 ? detailsPanel(source, id, stagehand) : undefined;
    aside.hidden = !panel;
    const close = button("×", () => go({ panel: "" }), {
      class: "quiet close",
      "aria-label": "Close",
    });
    fill(aside, panel && [close, panel.element]);
    if (panel) (aside.querySelector("input") ?? aside).focus({ preventScroll: true });
    else if (opener) focusKey(document.body, opener);
    panel?.refresh();
    opener = shown;
  });

  watch(["zone"], refresh);
  addEventListener("keydown", (event) => event.key === "Escape" && go({ panel: "" }));
  desk?.watch((isOnline) => {
    const text = isOnline ? "Live" : "Reconnecting…";
    if (pulse.textContent !== text) pulse.textContent = text;
    pulse.classList.toggle("offline", !isOnline);
    if (isOnline) refresh();
  });
}

/** The cluster's zone is the default, since the planner's sentences are in it. @param {Overview} overview */
function zoneChooser({ timezone }) {
  const zones = new Map([
    ["local", LOCAL_ZONE],
    ["utc", "UTC"],
  ]);
  const options = [
    ["local", "Local time"],
    ["utc", "UTC"],
  ];
  if (timezone) {
    zones.set("cluster", timezone);
    options.unshift(["cluster", timezone]);
  }
  const chooser = select(options, (zone) => go({ zone }));
  chooser.ariaLabel = "Time zone";
  follow(["zone"], () => {
    chooser.value = zones.has(state.zone) ? state.zone : options[0][0];
    useZone(zones.get(chooser.value) ?? "UTC");
  });
  return chooser;
}

/** @param {string[]} plans */
function planChooser(plans) {
  if (plans.length === 1) return h("span", { class: "you" }, plans[0]);
  const chooser = select(
    plans.map((name, index) => [String(index), name]),
    (plan) => go({ plan }),
  );
  [chooser.ariaLabel, chooser.value] = ["Cluster", state.plan];
  watch(["plan"], () => location.reload());
  return chooser;
}
