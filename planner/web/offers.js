// Why a request was refused, and what would be accepted instead.

import { badge, button, h, sentence } from "./dom.js";
import { counted, instant } from "./format.js";

/** How `offer` differs from what was `asked`. @param {Definition} asked @param {Partial<Definition>} offer */
function inWords(asked, offer) {
  const skipped = offer.skip?.filter((start) => !asked.skip?.includes(start)) ?? [];
  const stages = (offer.stages ?? []).flatMap((stage, index) => {
    const old = asked.stages[index];
    const which = asked.stages.length > 1 ? ` for stage ${stage.name ?? index}` : "";
    return [
      stage.containers !== old.containers &&
        `with ${counted(stage.containers, "container")} instead of ${old.containers}${which}`,
      stage.labels !== old.labels && `on \`${stage.labels}\`${which}`,
    ];
  });
  const changes = [
    offer.deadline && `with the deadline at ${instant(offer.deadline)}`,
    offer.labels && `on \`${offer.labels}\``,
    skipped.length > 0 &&
      `without ${skipped.length > 2 ? counted(skipped.length, "occurrence") : skipped.map(instant).join(" and ")}`,
    offer.ends_before && `ending before ${instant(offer.ends_before)}`,
    ...stages,
  ];
  return changes.filter(Boolean).join(", ");
}

/** @param {Reservation} refused @param {((request: Definition) => unknown) | undefined} book if the offers can be booked */
export function refusalNotice({ cause = "", reason = "", offers = [], request }, book) {
  const items = offers.map((offer, index) =>
    h(
      "li",
      {},
      h("span", { id: `offer-${index}` }, sentence(inWords(request, offer))),
      book &&
        button("Book this", () => book({ ...request, ...offer }), {
          "aria-describedby": `offer-${index}`,
          "data-key": `offer ${index}`,
        }),
    ),
  );
  return h(
    "div",
    { class: "notice", "data-kind": cause },
    h("p", {}, h("strong", {}, "No place"), " ", badge(cause)),
    h("p", {}, sentence(reason)),
    items.length > 0 && [h("h3", {}, "What would fit"), h("ul", { class: "offers" }, items)],
  );
}
