// Building elements. Text only ever becomes a text node, so no name can turn into markup.

/**
 * An element. `on…` properties are listeners; the others are attributes, left out if false.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | ((event: any) => unknown)>} properties
 * @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces the children of `element`. Focus passes to the new child with the same `data-key`.
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const key = element.contains(focused) && focused?.getAttribute("data-key");
  const kept = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
  if (key) focusKey(element, key);
}

/**
 * As `fill`, but it leaves alone what already looks the same, so that a live update does not undo a selection or swallow a click.
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export function refill(element, ...children) {
  const [old, next] = [element.childNodes, [...h("div", {}, ...children).childNodes]];
  const isSame = old.length === next.length && next.every((node, at) => node.isEqualNode(old[at]));
  if (!isSame) fill(element, next);
}

/** @param {HTMLElement} within @param {string} key */
export function focusKey(within, key) {
  const found = within.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (found instanceof HTMLElement) found.focus({ preventScroll: true });
}

/** @param {string} text @param {() => unknown} onclick @param {Record<string, string | boolean>} more */
export const button = (text, onclick, more = {}) =>
  h("button", { type: "button", onclick, ...more }, text);

/** A control under its caption. @param {string} caption @param {HTMLElement} control */
export const field = (caption, control) =>
  h("label", { class: "field" }, h("span", {}, caption), control);

/** @param {string[][]} options values and texts @param {(value: string) => void} choose */
export function select(options, choose) {
  const items = options.map(([value, text = value]) => h("option", { value }, text));
  return h("select", { onchange: (event) => choose(event.target.value) }, items);
}

/** @param {Child[]} headings @param {(Child | Child[])[][]} rows @param {string} kind */
export function table(headings, rows, kind = "") {
  const head = h(
    "tr",
    {},
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const grid = h(
    "table",
    { class: kind },
    headings.length > 0 && h("thead", {}, head),
    h("tbody", {}, body),
  );
  return h("div", { class: "scrolls" }, grid);
}

/** One of the planner's sentences, with what it puts in backticks set as code. @param {string} text */
export function sentence(text) {
  const capital = text.replace(/^\p{Ll}/u, (letter) => letter.toUpperCase());
  return capital.split(/`([^`]*)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {string} kind a status or a cause */
export const badge = (kind) =>
  h("span", { class: "badge", "data-kind": kind }, kind.replace("-", " "));

/** @param {unknown} error */
export const problem = (error) =>
  h(
    "p",
    { class: "problem", role: "alert" },
    sentence(error instanceof Error ? error.message : String(error)),
  );

/** Colours by the names of their CSS variables, which canvases cannot use. @returns {(name: string) => string} */
export function colours() {
  const style = getComputedStyle(document.documentElement);
  const known = new Map();
  return (name) =>
    known.get(name) ?? known.set(name, style.getPropertyValue(`--${name}`)).get(name);
}

/**
 * Makes `load` run one at a time: calls that come meanwhile become one more run.
 * @param {() => Promise<void>} load
 */
export function oneAtATime(load) {
  let [isRunning, isStale] = [false, false];
  return async () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isStale) {
        isStale = false;
        await load();
      }
    } finally {
      isRunning = false;
    }
  };
}
