// One reservation: its definition, its blocks, and what has happened to it.

import { badge, button, fill, h, oneAtATime, problem, sentence, table } from "./dom.js";
import { counted, fullInstant, instant, number, partition, stretch, zone } from "./format.js";
import { refusalNotice } from "./offers.js";
import { go } from "./state.js";

/** Lists in the panel end after this many items; the JSON has them all. */
const LISTED = 100;

/** @type {Record<string, string>} */
const INTERPRETERS = {
  any: "one of them",
  order: "in order",
  "order-no-gap": "in order, with no gap",
};

/** @param {Source} source @param {number} id @param {Stagehand} stagehand @returns {View} */
export function detailsPanel(source, id, stagehand) {
  const [body, actions] = [
    h("div", {}, h("h2", { id: "panel-title" }, "Loading…")),
    h("div", { class: "actions" }),
  ];
  const element = h("div", {}, body, actions);
  const { desk } = source;
  let [shown, isBusy] = ["", false];

  /** @param {() => Promise<void>} change */
  async function act(change) {
    if (isBusy) return;
    isBusy = true;
    await change().then(stagehand.changed, (error) => fill(actions, problem(error)));
    isBusy = false;
  }

  /** @param {Definition} request */
  const book = (request) =>
    act(async () => {
      const answer = await desk?.book(request, false);
      go({ view: "timeline", panel: String(answer?.id) });
    });

  function offerToCancel() {
    const confirm = () =>
      fill(
        actions,
        h("p", {}, "Its place goes to whoever asks next."),
        button("Yes, cancel it", () => act(async () => desk?.cancel(id)), { class: "danger" }),
        button("Keep it", offerToCancel, { "data-key": "cancel" }),
      );
    fill(actions, button("Cancel reservation", confirm, { class: "danger", "data-key": "cancel" }));
  }

  const refresh = oneAtATime(async () => {
    try {
      const { reservation, history } = await source.reservation(id);
      // Building it again would close what the reader has opened.
      const latest = JSON.stringify([reservation, history, zone]);
      if (latest === shown) return;
      shown = latest;
      const isOwn = desk?.you.user === reservation.user && desk.queues.length > 0;
      fill(body, describe(reservation, history, isOwn ? book : undefined));
      const hasFuture =
        reservation.request.repeat ||
        reservation.allocation?.some(({ end }) => Date.parse(end) > source.now());
      if (reservation.status === "accepted" && hasFuture && (isOwn || desk?.you.role === "admin"))
        offerToCancel();
      else fill(actions);
      stagehand.mark(reservation);
    } catch (error) {
      shown = "";
      fill(body, h("h2", { id: "panel-title" }, `Reservation ${id}`), problem(error));
    }
  });
  return { element, refresh };
}

/** @param {Reservation} reservation @param {Happening[]} history @param {((request: Definition) => unknown) | undefined} book */
function describe(reservation, history, book) {
  const {
    id,
    name,
    user,
    queue,
    status,
    reason,
    request,
    allocation = [],
    lost = [],
  } = reservation;
  const facts = [
    ["User", user],
    ["Queue", queue],
    ["Labels", request.labels],
    [
      request.repeat ? "First window" : "Window",
      request.arrival
        ? stretch(request.arrival, request.deadline)
        : `until ${instant(request.deadline)}`,
    ],
    ["Repeats", request.repeat],
    ["Priority", request.priority],
    ["May move", request.movable === false ? "no" : "inside its window"],
  ];
  const relation = INTERPRETERS[request.interpreter ?? ""];
  const losses = lost.map((it) =>
    h("li", {}, h("time", {}, fullInstant(it.arrival)), sentence(it.reason ?? "no room")),
  );
  return [
    h("h2", { id: "panel-title" }, name),
    h(
      "p",
      { class: "hint" },
      badge(reservation.at_risk ? "at-risk" : status),
      ` Reservation ${id}`,
    ),
    status === "rejected" && refusalNotice(reservation, book),
    status === "evicted" &&
      reason &&
      h("p", { class: "notice", "data-kind": status }, sentence(reason)),
    h(
      "dl",
      {},
      facts.flatMap(([term, value]) => (value ? [h("dt", {}, term), h("dd", {}, value)] : [])),
    ),
    h("h3", {}, relation ? `Stages, ${relation}` : "Stages"),
    ...shortened(request.stages.map(stage)),
    ...(allocation.length > 0 ? [h("h3", {}, "Blocks"), ...blockTable(reservation)] : []),
    ...(losses.length > 0 ? [h("h3", {}, "Lost occurrences"), ...shortened(losses)] : []),
    h("h3", {}, "History"),
    ...shortened(history.toReversed().map(happening)),
    h(
      "details",
      {},
      h("summary", {}, "Definition as JSON"),
      h("pre", { tabindex: 0 }, JSON.stringify(request, null, 2)),
    ),
  ];
}

/** @param {number} count */
const more = (count) =>
  count > LISTED && h("p", { class: "hint" }, `and ${number(count - LISTED)} more`);

/** @param {HTMLElement[]} items */
const shortened = (items) => [
  h("ul", { class: "entries" }, items.slice(0, LISTED)),
  more(items.length),
];

/** @param {Stage} stage @param {number} index @param {Stage[]} all */
function stage(
  { name, after, containers, gang, duration, resources, labels, same_partition },
  index,
  all,
) {
  const size = Object.entries(resources).map(([resource, value]) => `${value} ${resource}`);
  const notes = [
    `each ${size.join(", ")}`,
    gang && `starting in multiples of ${gang}`,
    same_partition && "in one partition",
    after && `after ${after.join(" and ")}`,
  ];
  return h(
    "li",
    {},
    (name || all.length > 1) && h("strong", {}, `${name ?? `Stage ${index}`}: `),
    `${counted(containers, "container")} for ${duration}`,
    labels && [" on ", h("code", {}, labels)],
    h("small", {}, notes.filter(Boolean).join("; ")),
  );
}

/** @param {Reservation} reservation */
export function blockTable({ allocation = [], request: { stages } }) {
  const blocks = allocation.toSorted((a, b) => Date.parse(a.start) - Date.parse(b.start));
  const rows = blocks
    .slice(0, LISTED)
    .map((block) => [
      [
        stretch(block.start, block.end),
        stages.length > 1 && h("small", {}, stages[block.stage]?.name ?? `stage ${block.stage}`),
      ],
      `${number(block.containers)} on ${partition(block.partition)}`,
    ]);
  return [table([], rows, "blocks"), more(blocks.length)];
}

/** @param {Happening} happening */
function happening({ at, kind, from, start, room_for, reason, by }) {
  const isMove = kind === "moved" && from && start;
  const move =
    isMove &&
    (from === start ? ", keeping its start" : ` from ${instant(from)} to ${instant(start)}`);
  const why = room_for
    ? `, to make room for \`${room_for.name}\``
    : reason && kind !== "rejected" && `, ${reason}`;
  const words = [kind.replace("-", " "), move, !isMove && by && ` by ${by}`, why];
  return h("li", {}, h("time", {}, fullInstant(at)), sentence(words.filter(Boolean).join("")));
}
