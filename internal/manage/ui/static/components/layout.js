import { h } from "../lib/dom.js";
import { visibleName } from "../lib/format.js";

/** @param {...Child} parts */
export const stack = (...parts) => h("div", { class: "stack" }, parts);

/** Side by side where there is room. @param {...Child} parts */
export const columns = (...parts) => h("div", { class: "columns" }, parts);

/** @param {...Child} parts */
export const row = (...parts) => h("div", { class: "row" }, parts);

/** @param {...Child} parts */
export const padded = (...parts) => h("div", { class: "padded" }, parts);

/** @param {string} title @param {{above?: Child, actions?: Child}} [extras] */
export function pageHeader(title, { above, actions } = {}) {
  document.title = `${title} · Warren`;
  return h(
    "header",
    { class: "page-header" },
    h("div", {}, above && h("p", {}, above), h("h1", {}, visibleName(title))),
    row(actions),
  );
}

/** @param {string} title @param {Child} content @param {Child} [actions] */
export function card(title, content, actions) {
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), actions && row(actions)),
    content,
  );
}

/** A card without a heading. @param {...Child} content */
export const panel = (...content) => h("div", { class: "card" }, content);

/** @typedef {[label: Child, value: Child] | false} Fact */

/** Leaves out the facts without a value. @param {Fact[]} list */
export function facts(list) {
  const known = list.filter((fact) => fact !== false).filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    known.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** A strip of headline figures. @param {[label: string, value: Child][]} list */
export function stats(list) {
  return h(
    "dl",
    { class: "card stats" },
    list.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  );
}

/** @param {string} label @param {() => unknown} onclick @param {string} [style] of primary, danger, quiet and chip */
export const button = (label, onclick, style) =>
  h("button", { type: "button", class: style, onclick: () => void onclick() }, label);

/** @param {string} label @param {string} href */
export const linkButton = (label, href) => h("a", { class: "button", href }, label);
