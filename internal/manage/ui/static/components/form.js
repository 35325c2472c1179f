import { ApiError, isOutage, messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { notice } from "./states.js";

let lastId = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++lastId}`;
  const hintId = `${control.id}-hint`;
  if (hint) control.setAttribute("aria-describedby", hintId);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: hintId }, hint),
  );
}

/** @param {...Child} fields */
export const sideBySide = (...fields) => h("div", { class: "side-by-side" }, fields);

/** @param {import("../lib/dom.js").Attributes} [attributes] */
export const input = (attributes = {}) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {(string | [value: string, label: string])[]} options @param {string} [chosen] */
export function select(options, chosen) {
  const entries = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return h(
    "select",
    {},
    entries.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {string} label @param {boolean} [checked] */
export function checkbox(label, checked = false) {
  const box = h("input", { type: "checkbox", checked });
  return { box, element: h("label", { class: "check" }, box, label) };
}

/**
 * A form that shows its failure and keeps what was typed.
 * @param {{fields: Child, action: string, submit: () => Promise<unknown>, danger?: boolean, beside?: Child}} options
 */
export function form({ fields, action, submit, danger = false, beside }) {
  const failure = h("div", { class: "live", role: "alert" });
  const send = h("button", { type: "submit", class: danger ? "primary danger" : "primary" }, action);
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (send.ariaDisabled === "true") return;
    send.ariaDisabled = "true";
    patch(failure, null);
    try {
      await submit();
    } catch (error) {
      const unsure = error instanceof ApiError && error.writing && isOutage(error);
      patch(
        failure,
        notice("bad", messageOf(error), unsure && " It may still take effect: check before you try again."),
      );
    } finally {
      send.ariaDisabled = "false";
    }
  }
  return h("form", { class: "stack", onsubmit }, fields, failure, h("footer", {}, beside, send));
}
