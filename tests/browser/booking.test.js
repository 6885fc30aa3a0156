import assert from "node:assert/strict";
import { test } from "node:test";
import {
  CLUSTER,
  DAY,
  at,
  eventually,
  job,
  painted,
  press,
  rows,
  serve,
  shows,
} from "./harness.js";

const OPEN_CLUSTER = `${CLUSTER}\nqueues.all = { capacity = 100, access.list = ["*"] }`;

async function type(page, fields) {
  for (const [label, text] of Object.entries(fields)) {
    await page.locator("aside").getByLabel(label, { exact: true }).fill(text);
  }
}

const statuses = async (server) => {
  const { items } = await server.call("GET", "/v1/reservations?status=all");
  return items.map(({ user, name, status }) => `${user} ${name} ${status}`);
};

test("a dry run draws the next gap, and the booking can be made and cancelled", async (t) => {
  const server = await serve(t, OPEN_CLUSTER);
  await server.book("ben", job("train", "a100", 2, 0, 6));
  const page = await server.visit(`${DAY}&labels=a100&zone=utc`, await server.enrol("ana"));
  await press(page, "New booking");
  await type(page, { Name: "mine", Containers: "1", gpu: "8", Duration: "soon" });
  await shows(page, "aside .problem", /^Duration/);
  await type(page, { Duration: "6h" });
  await shows(page, "aside .notice", "It fits Mon 2 Jan 06:00 – 12:00 1 on a100+gpu");
  await rows(page, ["mine", "train"]);
  await painted(page, 9.3 / 24, 0.25, "trial");
  await painted(page, 9.3 / 24, 0.75, "free");
  assert.deepEqual(await statuses(server), ["ben train accepted"]);

  await press(page, "Book");
  await shows(page, "aside", /mine accepted.*Accepted by ana/);
  await rows(page, ["train", "mine"]);
  await press(page, "Cancel reservation");
  await press(page, "Yes, cancel it");
  await rows(page, ["train"]);
  assert.deepEqual(await statuses(server), ["ben train accepted", "ana mine cancelled"]);

  await page.getByRole("button", { name: /^train/ }).click();
  await shows(page, "aside h2", "train");
  assert.equal(await page.getByRole("button", { name: "Cancel reservation" }).count(), 0);
});

test("a request with no place gets the reason and offers, which a click books", async (t) => {
  const server = await serve(t, OPEN_CLUSTER);
  await server.book("ben", job("train", "a100", 2, 0, 6));
  const page = await server.visit(
    `${DAY}&labels=a100&zone=utc&panel=book`,
    await server.enrol("ana"),
  );
  await type(page, { Name: "mine", Containers: "2", gpu: "8", Deadline: "2090-01-02 03:00" });
  await shows(
    page,
    "aside .notice",
    /No place busy It needs 2 containers.*train.*With the deadline at Mon 2 Jan 07:00/,
  );
  assert.ok(await page.getByRole("button", { name: "Book", exact: true }).isDisabled());
  await page.locator(".offers li", { hasText: "deadline" }).getByRole("button").click();
  await eventually(() => statuses(server), ["ben train accepted", "ana mine accepted"]);
  const { allocation } = await server.call("GET", "/v1/reservations/2");
  assert.equal(allocation[0].start, at(6));
  await rows(page, ["train", "mine"]);
});

test("refusals are listed with their causes and summed by label", async (t) => {
  const server = await serve(t, OPEN_CLUSTER);
  await server.book("ben", job("train", "a100", 2, 0, 6));
  await server.book("ana", job("late", "a100", 1, 0, 2));
  await server.book("ana", job("huge", "a100", 3, 0, 1));
  const [small, large] = [job("", "", 1, 0, 1), job("", "", 5, 0, 1)].map(
    ({ stages }) => stages[0],
  );
  await server.book(
    "ana",
    job("chain", "h100", 1, 8, 4, { stages: [small, { ...large, labels: "gpu" }] }),
  );
  const page = await server.visit("view=refusals", await server.enrol("eve", "reader"));
  await shows(page, ".shortfalls tbody", "a100 1 – 1 40 GiB 40 gpu – – 1 40 GiB 40");
  await shows(page, ".refusals", /^chain never fits.*huge never fits.*late busy.*most in the way/);
  assert.equal(await page.getByRole("button", { name: "New booking" }).count(), 0);
  await page.getByLabel("Name of a request").fill("late");
  await shows(page, ".refusals button", "late");
  await press(page, "late");
  await shows(page, "aside", /What would fit/);
  assert.equal(await page.getByRole("button", { name: "Book this" }).count(), 0);
});
