import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { inflateSync } from "node:zlib";
import {
  CLUSTER,
  ROOT,
  at,
  download,
  folder,
  job,
  open,
  press,
  resplan,
  rows,
  serve,
  shows,
} from "./harness.js";

const LAB = ["cluster.toml", "requests.yaml"].map((name) => `${ROOT}/fixtures/lab/${name}`);

function report(t, files, ...words) {
  const cwd = folder(files);
  resplan(cwd, ...words, "--html", "report.html");
  return open(t, pathToFileURL(`${cwd}/report.html`).href, { offline: true });
}

test("a report has the same views in one file", async (t) => {
  const page = await report(t, {}, "plan", ...LAB);
  await page.getByLabel("Labels", { exact: true }).fill("gpu && !(a100)");
  await page.keyboard.press("Enter");
  await rows(page, ["finetune", "lecture", "evaluate"]);
  await shows(page, ".legend", /^chen .*Nodes away$/);
  await page.getByRole("button", { name: /^evaluate/ }).click();
  await shows(page, "aside", /Moved from Tue 5 Mar 08:00 to Tue 5 Mar 12:00, because of an outage/);
  assert.match(
    await download(page, "Export reservations as CSV"),
    /"lecture","farid","research","evicted"/,
  );
  await page.getByRole("link", { name: "Refusals" }).click();
  await shows(page, ".shortfalls tbody", /^h100 1 – 1 /);
  await press(page, "ablation");
  await shows(page, "aside", /short by 16 gpu.*With the deadline at Mon 4 Mar 20:00/);
  await page.getByRole("link", { name: "Summary" }).click();
  await shows(page, "main", /Accepted 8 /);
});

test("a comparison has both plans, and a simulation its figures", async (t) => {
  const larger = fs.readFileSync(LAB[0], "utf8").replace("count = 4", "count = 14");
  const page = await report(
    t,
    { "larger.toml": larger },
    "plan",
    ...LAB,
    "--compare",
    "larger.toml",
  );
  await press(page, "h100");
  await shows(page, ".stats", /^Capacity 32 gpu/);
  await Promise.all([
    page.waitForEvent("load"),
    page.getByLabel("Cluster").selectOption("larger.toml"),
  ]);
  await shows(page, ".stats", /^Capacity 112 gpu/);
  await page.getByRole("link", { name: "Summary" }).click();
  await shows(page, "main", /Accepted only on larger.toml: ablation.*h100 4 → 14 3 → 0/);

  const simulated = await report(t, {}, "simulate", ...LAB, "--until", "2030-03-07 00:00");
  await shows(simulated, ".row", /pretrain/);
  await simulated.getByRole("link", { name: "Summary" }).click();
  await shows(simulated, "main", /With reservations Without Deadlines met/);
});

test("names stay text in a report, and an empty one says so", async (t) => {
  const name = "</script><!--<script>throw 1</script>";
  const files = {
    "c.toml": CLUSTER,
    "one.json": JSON.stringify(job(name, "gpu", 1, 0, 1)),
    "none.json": "[]",
  };
  await rows(await report(t, files, "plan", "c.toml", "one.json"), [name]);
  await shows(
    await report(t, files, "plan", "c.toml", "none.json"),
    ".empty",
    /Nothing is booked yet/,
  );
});

test("a report and a server give the same timelines and rows", async (t) => {
  const cluster = `${CLUSTER}\noutages = [{ nodes = ["h100-1"], from = "${at(9)}", until = "${at(13)}" }]`;
  const requests = Array.from({ length: 80 }, (_, n) => {
    const stages = [3, 7].map((prime) => ({
      containers: 1 + ((n * prime) % 4),
      duration: `${11 + ((n * 37 * prime) % 170)}m`,
      resources: { memory: 1000 + n * 97, gpu: n % 3 },
    }));
    const labels = n % 3 ? ["gpu", "a100", "h100"][n % 4] : "ALL";
    const repeat = n % 40 === 0 ? "FREQ=DAILY;COUNT=3" : undefined;
    return job(`job${n}`, labels, 1, n % 23, 9, {
      user: `user${n % 7}`,
      interpreter: "order",
      stages,
      repeat,
    });
  });
  const server = await serve(t, cluster, "--agent", "greedy");
  for (const request of requests) await server.book(request.user, request);
  const cwd = folder({ "c.toml": cluster, "r.json": JSON.stringify(requests) });
  resplan(cwd, "plan", "c.toml", "r.json", "--agent", "greedy", "--html", "r.html");
  const packed = fs.readFileSync(`${cwd}/r.html`, "utf8").match(/id="plan-0">(.*)</)[1];
  const plan = JSON.parse(inflateSync(Buffer.from(packed, "base64")));

  const page = await server.visit("");
  const ask = (query, token) =>
    page.evaluate(
      async ([plan, { by, ...scope }, token]) => {
        const names = ["server", "report-timeline", "report-gantt"];
        const [{ connect }, { timelineOf }, { ganttOf }] = await Promise.all(
          names.map((name) => import(`/page/${name}.js`)),
        );
        const [source, rows] = [
          await connect(token),
          { ...scope, find: "", user: "", queue: "", status: "", offset: 2, limit: 30 },
        ];
        const served = [await source.timeline({ ...scope, by }), await source.gantt(rows)];
        const rounded = (_, value) =>
          typeof value === "number" && value % 1 ? Number(value.toFixed(3)) : value;
        return JSON.parse(
          JSON.stringify(
            [served, [timelineOf(plan, { ...scope, by }), ganttOf(plan, rows)]],
            rounded,
          ),
        );
      },
      [plan, query, token],
    );
  for (const labels of ["ALL", "NO_LABEL || a100", "gpu && !a100"]) {
    for (const [resource, by, points] of [
      ["memory", "user", 5000],
      ["gpu", "user", 13],
      ["memory", "queue", 7],
    ]) {
      const [from, until] = [at(3), at(60)].map(Date.parse);
      const [served, reported] = await ask(
        { labels, resource, by, points, from, until },
        server.admin,
      );
      assert.ok(served[0].items.length > 5 && served[1].items.length > 5);
      assert.deepEqual(reported, served);
    }
  }
});
