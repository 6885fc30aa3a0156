// The main view: the chart, and under it the reservations of the same range.

import { Chart } from "./chart.js";
import { button, refill, h, oneAtATime, problem } from "./dom.js";
import { exportReservations, exportTimeline } from "./exports.js";
import { MINUTE, counted, fullInstant, number } from "./format.js";
import { GanttRows } from "./gantt.js";
import { assignColours, fillFigures, fillLegend, stackedBy } from "./legend.js";
import { additions, spanOf, trialRow } from "./marks.js";
import { frame, go, state, watch } from "./state.js";
import { exportButtons, rangeControls, rowFilters, scopeControls } from "./toolbar.js";

const ROWS = 50;
/** The width at which views.css makes the panel a sheet. */
const NARROW = 860;
/** A report works on the page's own thread, so it waits for a drag or a zoom to pause this long. */
const REST = 80;

/** @param {Source} source @returns {View & Pick<Stagehand, "mark">} */
export function timelineView(source) {
  const { overview, now } = source;
  /** @type {Gantt} */
  let gantt = { total: 0, extent: null, items: [] };
  /** @type {Reservation | null} */
  let marked = null;
  let [telling, resting] = ["memory", 0];
  const resource = () => (overview.resources.includes(state.resource) ? state.resource : telling);

  const chart = new Chart(now, () => rows.draw());
  const rows = new GanttRows(chart);
  const scope = scopeControls(overview, resource);
  const [figures, legend, message] = [
    h("dl", { class: "stats" }),
    h("div", { class: "legend" }),
    h("div"),
  ];
  const [count, under] = [h("span", { class: "hint", role: "status" }), h("div")];
  const plot = h("div", { class: "plot" }, legend, chart.element);
  const complain = (/** @type {unknown} */ error) => refill(message, problem(error));
  const fit = () =>
    source
      .gantt({ ...ganttQuery(), offset: 0, limit: 0 })
      .then(({ extent }) => extent && frame(extent), complain);
  const element = h(
    "div",
    { class: "stack" },
    scope.element,
    message,
    h(
      "section",
      { class: "card", "aria-label": "Room over time" },
      h(
        "div",
        { class: "heading" },
        figures,
        exportButtons("timeline", (format) =>
          exportTimeline(source, timelineQuery(), format).catch(complain),
        ),
      ),
      plot,
      rangeControls(now, fit),
    ),
    h(
      "section",
      { class: "card" },
      h(
        "div",
        { class: "heading" },
        h("h2", {}, "Reservations ", count),
        rowFilters(),
        exportButtons("reservations", (format) =>
          exportReservations(source, ganttQuery(), format).catch(complain),
        ),
      ),
      rows.element,
      under,
    ),
  );

  function inView() {
    const points = Math.max(200, Math.round(chart.element.clientWidth / 2));
    return {
      labels: state.labels,
      resource: resource(),
      from: state.from,
      until: state.until,
      points,
    };
  }
  const timelineQuery = () => ({ ...inView(), by: stackedBy() });
  function ganttQuery() {
    const { find, user, queue, status, page } = state;
    return { ...inView(), find, user, queue, status, offset: page * ROWS, limit: ROWS };
  }

  function drawMarks() {
    const trial = marked?.id === null ? marked : null;
    const { timeline } = chart;
    const added =
      trial && timeline
        ? additions(trial, timeline.labels, timeline.stack.resource, overview.labels)
        : [];
    chart.marks = {
      span: marked && spanOf(marked),
      caption: trial ? "dry run" : (marked?.name ?? ""),
      additions: added,
    };
    rows.show(gantt.items, trial && trialRow(trial));
    chart.draw();
  }

  const load = oneAtATime(async () => {
    scope.refresh();
    element.ariaBusy = "true";
    try {
      const asked = ganttQuery();
      const [timeline, found] = await Promise.all([
        source.timeline(timelineQuery()),
        source.gantt(asked),
      ]);
      telling = tellingResource(timeline, overview.resources);
      if (resource() !== asked.resource) return void load();
      gantt = found;
      assignColours(timeline.stack.holders);
      chart.show(timeline);
      fillLegend(legend, timeline);
      fillFigures(figures, timeline);
      refill(
        message,
        timeline.stack.installed === 0 &&
          h("p", { class: "notice" }, `No node under these labels has any ${resource()}.`),
      );
      const isCut = gantt.total > ROWS && gantt.items.length > 0;
      refill(
        count,
        isCut
          ? `the largest ${asked.offset + 1}–${asked.offset + gantt.items.length} of ${number(gantt.total)} in view`
          : `${gantt.total} in view`,
      );
      refill(
        under,
        gantt.total === 0
          ? nothingInView(source, gantt, timeline, fit)
          : [key(), (gantt.total > ROWS || state.page > 0) && pager(gantt.total)],
      );
      drawMarks();
      element.classList.remove("stale");
    } catch (error) {
      complain(error);
      element.classList.add("stale");
    }
    element.ariaBusy = "false";
  });
  const refresh = () => void (element.isConnected && load());

  watch(["labels", "resource", "by", "find", "user", "queue", "status", "page"], refresh);
  watch(["from", "until"], () => {
    chart.draw();
    element.ariaBusy = "true";
    clearTimeout(resting);
    if (source.desk) refresh();
    else resting = setTimeout(refresh, REST);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.draw());

  return {
    element,
    refresh,
    mark(reservation) {
      const [before, span] = [marked && spanOf(marked), reservation && spanOf(reservation)];
      // A dry run that starts now creeps on with the clock, which is no reason to move the view.
      const isNew = span && !(before && Math.abs(before.start - span.start) < 5 * MINUTE);
      const isListed = gantt.items.some(({ id }) => id === reservation?.id);
      // On a narrow screen the form covers the lower part, so the chart comes to the top.
      if (reservation?.id === null && !marked && innerWidth <= NARROW) plot.scrollIntoView();
      marked = reservation;
      if (isNew && !isListed && (span.end <= state.from || span.start >= state.until))
        frame(span, 2);
      drawMarks();
    },
  };
}

/** Nodes are labelled for what is special about them, such as GPUs. @param {Timeline} timeline @param {string[]} resources */
function tellingResource({ labels, items }, resources) {
  const had = resources.filter((name) => items.some((room) => room.capacity[name] > 0));
  const special = had.find((name) => name !== "memory" && name !== "vcores");
  return (labels !== "ALL" && special) || (had[0] ?? "memory");
}

/** @param {number} total */
function pager(total) {
  const last = Math.ceil(total / ROWS) - 1;
  return h(
    "div",
    { class: "pager" },
    button("Larger", () => go({ page: Math.min(last, state.page - 1) }), {
      disabled: state.page === 0,
      "data-key": "larger",
    }),
    button(`Next ${counted(ROWS, "row")}`, () => go({ page: state.page + 1 }), {
      disabled: state.page >= last,
      "data-key": "smaller",
    }),
  );
}

function key() {
  const entries = [
    ["holder-0", "Booked"],
    ["window", "Window that it may move in"],
    ["lost", "Place lost"],
  ];
  return h(
    "p",
    { class: "key hint" },
    entries.map(([kind, text]) => h("span", {}, h("i", { class: `swatch ${kind}` }), text)),
  );
}

/** @param {Source} source @param {Gantt} gantt @param {Timeline} timeline @param {() => unknown} fit */
function nothingInView({ desk }, { extent }, { stack }, fit) {
  const notice = (
    /** @type {string} */ title,
    /** @type {Child} */ text,
    /** @type {Child} */ action,
  ) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text), action);
  if (state.find || state.user || state.queue || state.status) {
    const clear = button("Clear the filters", () =>
      go({ find: "", user: "", queue: "", status: "" }),
    );
    const isElsewhere = extent && !state.status;
    return notice(
      "No reservation in view matches",
      isElsewhere && "Some at other times do.",
      isElsewhere ? button("Show them", fit) : clear,
    );
  }
  if (stack.booked_hours > 0) {
    return notice(
      "Others hold this room",
      "You see only your own reservations, and those of queues that you may list.",
      null,
    );
  }
  if (extent) {
    return notice(
      "Nothing is booked in this range",
      `Bookings run from ${fullInstant(extent.start)} to ${fullInstant(extent.end)}.`,
      button("Show them", fit),
    );
  }
  const title =
    state.labels === "ALL" ? "Nothing is booked yet" : "Nothing is booked on these nodes";
  if (!desk) return notice(title, "Requests that were refused are under Refusals.", null);
  const book =
    desk.queues.length > 0 &&
    button("Make a booking", () => go({ panel: "book" }), { class: "primary" });
  return notice(title, "Reservations that you may see appear here as they are made.", book);
}
