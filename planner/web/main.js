// Finds the source, settles the first range, and puts up the page.

import { fill, h, problem } from "./dom.js";
import { DAY, HOUR } from "./format.js";
import { isReport, openReport } from "./report.js";
import { shell } from "./shell.js";
import { signIn } from "./sign-in.js";
import { frame, state } from "./state.js";

/** A report starts with all of its plan. A server starts with the coming week, or the first that has something. @param {Source} source */
async function chooseRange(source) {
  const now = Math.floor(source.now() / HOUR) * HOUR;
  const scope = { labels: "ALL", resource: "memory", from: now, until: now + 1, points: 1 };
  const { extent } = await source.gantt({
    ...scope,
    find: "",
    user: "",
    queue: "",
    status: "",
    offset: 0,
    limit: 0,
  });
  if (extent && !source.desk) return frame(extent);
  if (extent && extent.start > now + 7 * DAY) {
    return frame({ start: extent.start, end: Math.min(extent.end, extent.start + 7 * DAY) });
  }
  const length = extent ? Math.min(7 * DAY, Math.max(12 * HOUR, extent.end - now)) : 7 * DAY;
  frame({ start: now, end: now + length });
}

try {
  fill(document.body, h("p", { class: "empty" }, "Loading…"));
  const source = await (isReport() ? openReport(Number(state.plan)) : signIn());
  if (!state.until) await chooseRange(source);
  shell(source);
} catch (error) {
  fill(document.body, h("main", { class: "card sign-in" }, problem(error)));
}
