import assert from "node:assert/strict";
import { test } from "node:test";
import {
  CLUSTER,
  DAY,
  at,
  download,
  eventually,
  fragment,
  job,
  open,
  painted,
  press,
  rows,
  serve,
  shows,
} from "./harness.js";

async function busyServer(t) {
  const server = await serve(t);
  await server.book("ana", job("train", "a100", 2, 2, 6));
  await server.book("ben", job("tune", "h100", 1, 4, 12));
  return server;
}

test("the printed link signs the admin in once, and an empty plan says what to do", async (t) => {
  const server = await serve(t);
  assert.ok(!server.link.includes(server.admin));
  const page = await open(t, server.link);
  await shows(page, ".you", "admin");
  await shows(page, ".empty", /Nothing is booked yet.*Make a booking/);
  assert.ok(!page.url().includes("sign-in"));
  await page.reload();
  await press(page, "Sign out");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page, ".problem", /token is unknown/);

  await shows(await open(t, server.link), ".problem", /has been used/);
});

test("labels, stacking and filters change the view, and are kept in the URL", async (t) => {
  const page = await (await busyServer(t)).visit(DAY);
  await press(page, "gpu");
  await shows(
    page,
    ".stats",
    "Capacity 32 gpu Booked on average 25% Peak 24 gpu Always free 8 gpu",
  );
  await shows(page, ".legend", "ana 13% ben 13% Free 75%");
  await painted(page, 5.2 / 24, 0.25, "holder-0");
  await painted(page, 5.2 / 24, 0.6, "holder-1");
  await painted(page, 5.2 / 24, 0.9, "free");

  await page.getByLabel("Labels", { exact: true }).fill("gpu && !a10");
  await page.keyboard.press("Enter");
  await shows(page, ".problem", /a10.*a100/);
  await page.getByLabel("Labels", { exact: true }).fill("gpu && !a100");
  await page.keyboard.press("Enter");
  await rows(page, ["tune"]);
  await page.getByLabel("Stack by").selectOption("queue");
  await page.getByLabel("Resource").selectOption("memory");
  await page.reload();
  await shows(page, ".legend", /^default /);
  await shows(page, ".stats", /^Capacity 1,024 GiB/);
  await rows(page, ["tune"]);

  for (let step = 0; step < 4; step++) await page.goBack();
  await rows(page, ["train", "tune"]);
  await page.getByRole("button", { name: /^ana/ }).click();
  await rows(page, ["train"]);
  await press(page, "user: ana ×");
  await page.getByLabel("Find reservations").fill("TUN");
  await rows(page, ["tune"]);
});

test("the range goes from minutes to a year, by wheel, drag and buttons, in any zone", async (t) => {
  const page = await (await busyServer(t)).visit(DAY);
  const [from, until] = ["from", "until"].map((key) => () => Date.parse(fragment(page, key)));
  const minutes = () => (until() - from()) / 60_000;
  await rows(page, ["train", "tune"]);
  const title = () => page.locator(".row").first().getAttribute("title");
  await eventually(title, /03:00 – 09:00/);
  await page.getByLabel("Time zone").selectOption("utc");
  await eventually(title, /02:00 – 08:00/);
  await page.getByLabel("Time zone").selectOption("local");
  await eventually(title, /Sun 1 Jan 21:00 – Mon 2 Jan 03:00/);

  const plot = await page.locator(".u-over").boundingBox();
  await page.mouse.move(plot.x + plot.width * 0.7, plot.y + 50);
  await page.mouse.down();
  await page.mouse.move(plot.x + plot.width * 0.2, plot.y + 50, { steps: 4 });
  await page.mouse.up();
  await eventually(() => Math.round((from() - Date.parse(at(0))) / 3_600_000), 12);
  await rows(page, ["tune"]);
  await page.mouse.wheel(0, -5000);
  await eventually(minutes, 2);
  await press(page, "Year");
  await eventually(minutes, 365 * 1440);
  await press(page, "Now");
  await shows(page, ".empty", /Nothing is booked in this range/);
  await press(page, "Show them");
  await rows(page, ["train", "tune"]);
});

test("bookings, moves and outages show as they happen, and so does a lost server", async (t) => {
  const server = await serve(t);
  await server.book("ana", job("train", "a100", 2, 2, 6, { deadline: at(20) }));
  const page = await server.visit(`${DAY}&labels=gpu&zone=utc`);
  await page.getByRole("button", { name: /^train/ }).click();
  await shows(
    page,
    "aside",
    /Window Mon 2 Jan 02:00 – 20:00.*2 containers for 6h.*02:00 – 08:00 2 on a100\+gpu/,
  );

  await server.book("ben", job("demo", "a100", 2, 2, 2));
  await rows(page, ["demo", "train"]);
  await shows(
    page,
    "aside",
    /Moved from Mon 2 Jan 02:00 to Mon 2 Jan 04:00, to make room for demo/,
  );
  await server.call("POST", "/v1/outages?force=true", {
    nodes: ["a100"],
    from: at(2),
    until: at(3),
  });
  await shows(page, ".row", /demo evicted/);
  await shows(page, ".legend", /Nodes away/);
  await server.stop();
  await shows(page, ".pulse", "Reconnecting…");
});

test("it works by keyboard", async (t) => {
  const page = await (await busyServer(t)).visit(`${DAY}&labels=gpu&zone=utc`);
  await rows(page, ["train", "tune"]);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? "");
  async function tabTo(label) {
    for (let stops = 0; !label.test(await focused()); stops++) {
      assert.ok(stops < 60, `Tab never reaches ${label}`);
      await page.keyboard.press("Tab");
    }
  }
  await tabTo(/^Timeline/);
  for (let step = 0; step < 3; step++) await page.keyboard.press("Shift+ArrowRight");
  await shows(page, ".tip", "Mon 2 Jan 04:00 – 08:00 ana 16 gpu ben 8 gpu Free 8 gpu");
  await page.keyboard.press("+");
  await eventually(() => fragment(page, "from"), at(6));
  await tabTo(/^train/);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await shows(page, "aside h2", "tune");
  await page.keyboard.press("Escape");
  await eventually(focused, /^tune/);
});

test("it follows the dark scheme, and no view is wider than a phone", async (t) => {
  const server = await busyServer(t);
  await server.book("ana", job("refused".repeat(20), "a100", 2, 2, 6));
  const page = await server.visit(`${DAY}&labels=gpu`, server.admin, {
    viewport: { width: 360, height: 740 },
  });
  const fits = () =>
    eventually(() => page.evaluate(() => document.documentElement.scrollWidth), 360);
  await rows(page, ["train", "tune"]);
  await page.emulateMedia({ colorScheme: "dark" });
  await eventually(
    () => page.evaluate(() => getComputedStyle(document.body).backgroundColor),
    "rgb(16, 19, 24)",
  );
  await painted(page, 0.9, 0.6, "free");
  await fits();
  await page.getByRole("link", { name: "Refusals" }).click();
  await page.getByRole("button", { name: /^refused/ }).click();
  await shows(page, "aside", /No place/);
  await fits();
  await press(page, "New booking");
  await shows(page, "aside", /It fits/);
  await fits();
});

test("names stay text in the page and in its exports", async (t) => {
  const [name, user] = ['=1+1;<img src=x onerror="throw 1">', "@<b>ana</b>"];
  const server = await serve(t);
  await server.book(user, job(name, "a100", 2, 2, 6));
  const page = await server.visit(`${DAY}&labels=a100`);
  await rows(page, [name]);
  await page.locator(".row").click();
  await shows(page, "aside h2", name);
  await shows(page, ".legend button span", user);
  assert.equal(await page.locator("img, span b, dd b").count(), 0);

  const list = (await download(page, "Export reservations as CSV")).split("\n");
  assert.equal(
    list[1],
    `1,"'=1+1;<img src=x onerror=""throw 1"">","'${user}","default","accepted","${at(2)}","${at(8)}",96`,
  );
  assert.equal(JSON.parse(await download(page, "Export reservations as JSON")).items[0].name, name);
  const timeline = (await download(page, "Export timeline as CSV")).split("\n");
  assert.match(
    timeline[0],
    /^"start","end","capacity gpu","booked gpu","free gpu",.*"gpu of @<b>ana<\/b>"$/,
  );
  assert.ok(timeline[2].startsWith(`"${at(2)}","${at(8)}",16,16,0,`));
  const { items } = JSON.parse(await download(page, "Export timeline as JSON"));
  assert.deepEqual(
    items.map((room) => room.free.gpu),
    [16, 0, 16],
  );
});

test("a user sees totals, but no name from a queue that they may not list", async (t) => {
  const queues = `[queues.open]\ncapacity = 50\naccess.list = ["*"]\n[queues.closed]\ncapacity = 50\naccess.submit = ["ben"]`;
  const server = await serve(t, `${CLUSTER}\n${queues}`);
  await server.book("ana", job("mine", "a100", 1, 2, 6, { queue: "open" }));
  await server.book("ben", job("secret", "h100", 1, 2, 6, { queue: "closed" }));
  await server.book("ben", job("too much", "h100", 9, 2, 6, { queue: "closed" }));
  const page = await server.visit(`${DAY}&labels=gpu`, await server.enrol("ana"));
  await shows(page, ".legend", "ana 6% Others 6% Free 88%");
  await rows(page, ["mine"]);
  await press(page, "h100");
  await shows(page, ".empty", /^Others hold this room/);
  await page.getByRole("link", { name: "Refusals" }).click();
  await shows(page, "main", /Nothing was refused.*shows here/);
});
