// The figures of a report: totals, a comparison or a simulation.

import { h, sentence, table } from "./dom.js";

/** @param {Sheet[]} sheets @returns {View} */
export function summaryView(sheets) {
  const cards = sheets.map(({ title, columns, rows, notes }) =>
    h(
      "section",
      { class: "card" },
      h("h2", {}, title),
      table(columns, rows, "figures"),
      notes.map((note) => h("p", { class: "hint" }, sentence(note))),
    ),
  );
  return { element: h("div", { class: "sheets" }, cards), refresh() {} };
}
