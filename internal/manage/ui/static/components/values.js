// Small values as they appear in tables and lists of facts.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { literals } from "../lib/json.js";

/** @param {Child} content */
export const muted = (content) => h("span", { class: "muted" }, content);

/** @param {string} text */
export const code = (text) => (text === "" ? muted("(empty)") : h("code", {}, text));

/** @param {string} text @param {Tone} [tone] @param {string} [title] */
export const badge = (text, tone = "muted", title) => h("span", { class: `badge ${tone}`, title }, text);

/** @param {...Child} list */
export const badges = (...list) => h("span", { class: "badges" }, list);

/** Zeros fade, so that activity stands out. @param {number | undefined} n */
export const count = (n) => (n ? format.count(n) : muted("0"));

/** @param {number | undefined} n */
export const bytes = (n) => (n ? format.bytes(n) : muted("0 B"));

/** @param {Measured} object @param {Counter} counter */
export const rateOf = (object, counter) => object.message_stats?.[`${counter}_details`]?.rate ?? 0;

/** @param {Measured} object @param {Counter} counter */
export function rate(object, counter) {
  const n = rateOf(object, counter);
  return n ? format.rate(n) : muted("0/s");
}

/** Arguments or headers. Text keeps its quotes, so that "1" and 1 look different. @param {Table | undefined} table */
export function pairs(table) {
  const entries = literals(table ?? {});
  if (entries.length === 0) return undefined;
  return h(
    "span",
    { class: "pairs" },
    entries.map(([name, value]) => h("code", {}, muted(`${name}: `), value)),
  );
}

/** @param {string | undefined} state */
export const stateBadge = (state) => state && badge(state, state === "running" ? "good" : "warn");
