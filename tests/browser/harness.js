// A real server, the real binary, and headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

export const ROOT = path.resolve(import.meta.dirname, "../..");
const BINARY = process.env.RESPLAN_BINARY ?? path.join(ROOT, "target/debug/resplan");
/** Only a failing test waits this long. */
const PATIENCE = 90_000;

export const CLUSTER = `
step = "1m"
timezone = "Europe/Berlin"
nodes = [
  { name = "a100", count = 2, labels = ["gpu", "a100"], resources = { memory = "512GiB", vcores = 96, gpu = 8 } },
  { name = "h100", count = 2, labels = ["gpu", "h100"], resources = { memory = "512GiB", vcores = 96, gpu = 8 } },
  { name = "cpu", count = 4, resources = { memory = "256GiB", vcores = 64 } },
]`;

/** A time on a day that no clock will reach. */
export const at = (hour) => new Date(Date.UTC(2090, 0, 2, hour)).toISOString().replace(".000", "");
export const DAY = `from=${at(0)}&until=${at(24)}`;

/** A request for whole GPU nodes that has no slack, unless `more` gives it some. */
export function job(name, labels, nodes, from, hours, more = {}) {
  const stages = [
    { containers: nodes, duration: `${hours}h`, resources: { memory: "8GiB", gpu: 8 } },
  ];
  return { name, labels, arrival: at(from), deadline: at(from + hours), stages, ...more };
}

const candidates = process.env.PATH.split(path.delimiter).map((it) => path.join(it, "chromium"));
const executablePath = process.env.CHROMIUM ?? candidates.find((it) => fs.existsSync(it));
assert.ok(executablePath, "there is no `chromium` on PATH; install it, or set CHROMIUM");
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
});
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "resplan-"));
after(async () => {
  await browser.close();
  fs.rmSync(scratch, { recursive: true, force: true });
});

/** A new folder that holds `files`. */
export function folder(files = {}) {
  const made = fs.mkdtempSync(path.join(scratch, "test-"));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(made, name), text);
  return made;
}

export const resplan = (cwd, ...words) => execFileSync(BINARY, words, { cwd, encoding: "utf8" });

/** A server that lasts as long as `test`. */
export async function serve(test, cluster = CLUSTER, ...flags) {
  const cwd = folder({ "cluster.toml": cluster });
  const words = ["serve", "cluster.toml", "--data", "data", "--listen", "127.0.0.1:0", ...flags];
  const child = spawn(BINARY, words, { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const stop = () => (child.kill("SIGKILL"), exited);
  test.after(stop);
  let link;
  for await (const line of readline.createInterface(child.stdout)) {
    if ((link = line.match(/http\S+#sign-in=\w+/)?.[0])) break;
  }
  const [url, admin] = [
    new URL(link).origin,
    fs.readFileSync(`${cwd}/data/admin.token`, "utf8").trim(),
  ];

  async function call(method, route, body, token = admin) {
    const headers = { Authorization: `Bearer ${token}` };
    const answer = await (
      await fetch(url + route, { method, headers, body: JSON.stringify(body) })
    ).json();
    assert.equal(answer.error, undefined);
    return answer;
  }
  return {
    url,
    link,
    admin,
    stop,
    call,
    enrol: async (user, role = "user") => (await call("POST", "/v1/tokens", { user, role })).token,
    book: (user, request) =>
      call("POST", `/v1/reservations?${new URLSearchParams({ user })}`, request),
    async visit(fragment, token = admin, options = {}) {
      const page = await open(test, `${url}/#${fragment}`, options);
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
      await page.getByRole("link", { name: "Timeline" }).waitFor();
      return page;
    },
  };
}

/** A page in a browser of its own. An exception, a breach of its policy or a call elsewhere fails the test. */
export async function open(test, url, options = {}) {
  const context = await browser.newContext({ timezoneId: "America/New_York", ...options });
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => {
    const [to, home] = [new URL(request.url()), new URL(url)];
    if (to.protocol.startsWith("http") && to.origin !== home.origin) faults.push(to.href);
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Waits until `read` gives `expected`, or text that matches it. */
export async function eventually(read, expected) {
  for (const deadline = Date.now() + PATIENCE; ;) {
    const value = await read();
    try {
      return expected instanceof RegExp
        ? assert.match(value, expected)
        : assert.deepEqual(value, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((wake) => setTimeout(wake, 50));
    }
  }
}

/** Waits until the text at `selector`, with its white space made single, matches `expected`. */
export function shows(page, selector, expected) {
  const read = async () =>
    (await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " ").trim();
  return eventually(read, expected);
}

export const rows = (page, names) =>
  eventually(() => page.locator(".row .name").allTextContents(), names);
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const fragment = (page, key) =>
  new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key);

/** The text of the file that the button of that name saves. */
export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
  return fs.readFileSync(await file.path(), "utf8").replace(/^\ufeff/, "");
}

/** Waits until the chart has the colour of that CSS variable, at those shares of its width and height. */
export function painted(page, across, up, variable) {
  const read = ([across, up, variable]) => {
    const canvas = document.querySelector(".chart canvas");
    const [plot, all] = [document.querySelector(".u-over"), canvas].map((it) =>
      it.getBoundingClientRect(),
    );
    const [x, y] = [
      plot.left + across * plot.width - all.left,
      plot.bottom - up * plot.height - all.top,
    ];
    const pixel = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
    const colour = getComputedStyle(document.body).getPropertyValue(`--${variable}`);
    // Marks tint what is under them a little.
    return [0, 1, 2].every(
      (at) => Math.abs(pixel[at] - parseInt(colour.substr(1 + 2 * at, 2), 16)) < 30,
    );
  };
  return eventually(() => page.evaluate(read, [across, up, variable]), true);
}
