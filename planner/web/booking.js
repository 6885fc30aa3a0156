// The booking form, which tries the request as it is typed.

import { blockTable } from "./details.js";
import { field, fill, h, oneAtATime, problem, select } from "./dom.js";
import { DAY, onTheWall, zone } from "./format.js";
import { refusalNotice } from "./offers.js";
import { go, state } from "./state.js";

/** How long typing must pause before a dry run. */
const SETTLE = 250;

/** @param {Overview} overview @param {Desk} desk @param {Stagehand} stagehand @returns {View} */
export function bookingPanel(overview, desk, stagehand) {
  const input = (value = "", placeholder = "") =>
    h("input", { value, placeholder, autocomplete: "off", spellcheck: "false" });
  const isAhead = state.from > Date.now() + DAY;
  const inputs = {
    name: input("", "request"),
    labels: input(state.labels === "ALL" ? "" : state.labels, "the queue's default"),
    containers: input("1"),
    duration: input("1h"),
    arrival: input(isAhead ? onTheWall(state.from).slice(0, 16) : "", "now"),
    deadline: input(isAhead ? onTheWall(state.until).slice(0, 16) : "+7d"),
    gang: input("", "all at once"),
    repeat: input("", "FREQ=DAILY"),
  };
  inputs.labels.setAttribute("list", "known-labels");
  const sizes = new Map(
    overview.resources.map((name) => [
      name,
      input(name === "memory" ? "8GiB" : name === "vcores" ? "1" : "", "0"),
    ]),
  );
  const queue = select(
    desk.queues.map((name) => [name]),
    () => {},
  );
  const isPinned = h("input", { type: "checkbox" });
  const [verdict, submit] = [
    h("div", { role: "status" }),
    h("button", { class: "primary" }, "Book"),
  ];
  let [settling, isBooking, shown] = [0, false, ""];

  /** The server reads every spelling, so what was typed goes to it as it is. */
  function request() {
    const filled = (/** @type {[string, HTMLInputElement][]} */ pairs) =>
      Object.fromEntries(
        pairs.map(([name, { value }]) => [name, value.trim()]).filter(([, text]) => text),
      );
    const { containers, duration, gang, ...rest } = filled(Object.entries(inputs));
    const stages = [{ containers, duration, gang, resources: filled([...sizes]) }];
    return { ...rest, queue: queue.value, timezone: zone, movable: !isPinned.checked, stages };
  }

  /** @param {Reservation} answer */
  function present(answer) {
    const fits = answer.status === "accepted";
    submit.disabled = !fits;
    const latest = JSON.stringify([{ ...answer, submitted: "" }, zone]);
    if (latest === shown) return;
    shown = latest;
    const place = () =>
      h(
        "div",
        { class: "notice", "data-kind": "accepted" },
        h("p", {}, h("strong", {}, "It fits")),
        blockTable(answer),
      );
    fill(verdict, fits ? place() : refusalNotice(answer, book));
    stagehand.mark({ ...answer, id: null });
  }

  /** @param {unknown} error */
  function complain(error) {
    [submit.disabled, shown] = [true, ""];
    fill(
      verdict,
      problem(error instanceof Error ? error.message.replace(/^stages\[0\]\./, "") : error),
    );
    stagehand.mark(null);
  }

  /** @param {object} body */
  async function book(body) {
    if (isBooking) return;
    isBooking = true;
    try {
      const answer = await desk.book(body, false);
      if (answer.status === "accepted") go({ panel: String(answer.id) });
      else present(answer);
      stagehand.changed();
    } catch (error) {
      complain(error);
    }
    isBooking = false;
  }

  const tryIt = oneAtATime(() => desk.book(request(), true).then(present, complain));
  const row = (/** @type {Child[]} */ ...fields) => h("div", { class: "fields" }, fields);
  const element = h(
    "form",
    {
      oninput() {
        submit.disabled = false;
        clearTimeout(settling);
        settling = setTimeout(tryIt, SETTLE);
      },
      onsubmit: (event) => (event.preventDefault(), book(request())),
    },
    h("h2", { id: "panel-title" }, "New booking"),
    row(field("Name", inputs.name), desk.queues.length > 1 && field("Queue", queue)),
    row(field("On labels", inputs.labels)),
    row(field("Containers", inputs.containers), field("Duration", inputs.duration)),
    h(
      "fieldset",
      {},
      h("legend", {}, "Size of each container"),
      row(...[...sizes].map(([name, size]) => field(name, size))),
    ),
    row(field("Not before", inputs.arrival), field("Deadline", inputs.deadline)),
    h("p", { class: "hint" }, "A time such as 2030-03-04 09:00, or +2h from now."),
    h(
      "details",
      {},
      h("summary", {}, "Waves, repeats and pinning"),
      row(field("Start in multiples of", inputs.gang), field("Repeat", inputs.repeat)),
      h("label", { class: "check" }, isPinned, "Never move it to make room for others"),
    ),
    verdict,
    h("div", { class: "actions" }, submit),
  );
  return { element, refresh: tryIt };
}
