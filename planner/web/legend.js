// Who has which colour, and the figures beside the chart.

import { refill, h } from "./dom.js";
import { amount, percent, stretch } from "./format.js";
import { go, state } from "./state.js";

const COLOURS = 8;
/** @type {(string | undefined)[]} */
const owners = Array(COLOURS).fill(undefined);

/** Gives each of `holders` a colour. One that has a colour keeps it, so that panning does not flicker. @param {Holder[]} holders */
export function assignColours(holders) {
  const names = holders.map(({ name }) => name);
  for (const name of names.filter((name) => !owners.includes(name))) {
    const unused = owners.indexOf(undefined);
    owners[unused >= 0 ? unused : owners.findIndex((owner) => !names.includes(owner ?? ""))] = name;
  }
}

/** The name of a CSS variable. @param {string} name */
export const colourOf = (name) =>
  owners.includes(name) ? `holder-${owners.indexOf(name)}` : "others";

/** `user` or `queue`. */
export const stackedBy = () => (state.by === "queue" ? "queue" : "user");

/** @param {string} colour */
function swatch(colour) {
  const element = h("i", { class: `swatch ${colour}` });
  element.style.backgroundColor = `var(--${colour})`;
  return element;
}

/** @param {string} colour @param {string} name @param {string} figure */
const entry = (colour, name, figure) => [swatch(colour), h("span", {}, name), h("b", {}, figure)];

/** @param {HTMLElement} element @param {Timeline} timeline */
export function fillLegend(element, { items, stack }) {
  const { holders, capacity_hours: all, booked_hours: booked, resource, installed } = stack;
  const rest = holders.reduce((rest, { hours }) => rest - hours, booked);
  const by = stackedBy();
  const named = holders.map(({ name, hours }) => {
    const isChosen = state[by] === name;
    const onclick = () => go({ [by]: isChosen ? "" : name, page: 0 });
    const properties = {
      type: "button",
      onclick,
      title: name,
      "aria-pressed": String(isChosen),
      "data-key": `holder ${name}`,
    };
    return h("button", properties, entry(colourOf(name), name, percent(hours, all)));
  });
  refill(
    element,
    named,
    rest > booked * 1e-9 && h("div", {}, entry("others", "Others", percent(rest, all))),
    h("div", {}, entry("free", "Free", percent(all - booked, all))),
    items.some((room) => room.capacity[resource] < installed) &&
      h("div", {}, entry("away", "Nodes away", "")),
  );
}

/** @param {HTMLElement} element @param {Timeline} timeline */
export function fillFigures(
  element,
  { items, stack: { resource, installed, booked_hours, capacity_hours } },
) {
  const peak = Math.max(...items.map((room) => room.booked[resource]));
  const least = Math.min(...items.map((room) => room.free[resource]));
  const figures = [
    ["Capacity", amount(resource, installed)],
    ["Booked on average", percent(booked_hours, capacity_hours)],
    ["Peak", amount(resource, peak, peak || installed)],
    [
      least < 0 ? "Overbooked by" : "Always free",
      amount(resource, Math.abs(least), least || installed),
    ],
  ];
  refill(
    element,
    figures.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/** What one item of the timeline holds. @param {Timeline} timeline @param {number} index */
export function readout({ items, stack: { resource, installed, holders } }, index) {
  const room = items[index];
  /** @param {string} colour @param {string} name @param {number} value */
  const line = (colour, name, value) => h("div", {}, entry(colour, name, amount(resource, value)));
  const held = holders.filter(({ amounts }) => amounts[index] > 0);
  const rest = held.reduce((rest, { amounts }) => rest - amounts[index], room.booked[resource]);
  const [free, away] = [room.free[resource], installed - room.capacity[resource]];
  const whole = room.end - room.start > 120_000 ? 60_000 : 1000;
  const [start, end] = [room.start, room.end].map((time) => Math.round(time / whole) * whole);
  return [
    h("strong", {}, stretch(start, end)),
    ...held.map(({ name, amounts }) => line(colourOf(name), name, amounts[index])),
    rest > 0 && line("others", "Others", rest),
    line("free", free < 0 ? "Overbooked" : "Free", Math.abs(free)),
    away > 0 && line("away", "Nodes away", away),
  ];
}
