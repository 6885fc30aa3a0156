// Times the page on a workload, from a server and from a report. It checks no figure.
// Usage: RESPLAN_BINARY=../../target/release/resplan node measure.js CLUSTER REQUESTS.jsonl

import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { folder, open, resplan, serve } from "./harness.js";

const [cluster, requests] = process.argv.slice(2).map((file) => path.resolve(file));
const RUNS = 7;
const IN_FLIGHT = 64;

/** The median and the largest. */
function spread(times) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  return `${sorted[sorted.length >> 1]} ms (at most ${sorted.at(-1)})`;
}

/** From the start of a load to the frame that has the chart and the rows. */
async function firstView(page) {
  await page.evaluate(() => history.replaceState(null, "", "#"));
  await page.reload({ waitUntil: "commit" });
  return (
    await page.waitForFunction(() => document.querySelector(".row") && performance.now())
  ).jsonValue();
}

/** Turns the wheel in and out, once a frame. Gives the frames' lengths, and the wait for the last data. */
async function zoom() {
  const [chart, frames] = [document.querySelector(".chart"), []];
  const frame = () => new Promise(requestAnimationFrame).then(() => performance.now());
  let last = await frame();
  for (let step = 0; step < 120; step++) {
    chart.dispatchEvent(new WheelEvent("wheel", { deltaY: step < 60 ? -20 : 20, clientX: 700 }));
    frames.push((await frame()) - last);
    last += frames.at(-1);
  }
  while (document.querySelector("[aria-busy=true]")) await frame();
  return { frames, settled: performance.now() - last };
}

async function measure(t, page) {
  const views = [];
  for (let run = 0; run < RUNS; run++) views.push(await firstView(page));
  const { frames, settled } = await page.evaluate(zoom);
  t.diagnostic(await page.getByRole("heading", { name: "Reservations" }).innerText());
  t.diagnostic(
    `first view ${spread(views)}; frame while zooming ${spread(frames)}; new data after ${Math.round(settled)} ms`,
  );
}

test("a server", async (t) => {
  const server = await serve(t, fs.readFileSync(cluster, "utf8"));
  const lines = fs.readFileSync(requests, "utf8").trim().split("\n").values();
  async function submit() {
    for (const line of lines) {
      const request = { ...JSON.parse(line), submitted: undefined };
      await server.book(request.user, request);
    }
  }
  await Promise.all(Array.from({ length: IN_FLIGHT }, submit));
  await measure(t, await server.visit(""));
});

test("a report", async (t) => {
  const cwd = folder();
  resplan(cwd, "plan", cluster, requests, "--html", "report.html");
  t.diagnostic(`${(fs.statSync(`${cwd}/report.html`).size / 1e6).toFixed(1)} MB`);
  await measure(t, await open(t, pathToFileURL(`${cwd}/report.html`).href));
});
