// Edits a field table: arguments, headers or a policy's definition. Every value has an explicit type.

import { h } from "../lib/dom.js";
import { isJSON, literals, parse } from "../lib/json.js";
import { input, select } from "./form.js";
import { button } from "./layout.js";

/** @typedef {"text" | "number" | "boolean" | "JSON"} ValueType */
/** @typedef {[name: string, type: ValueType, example: string]} Suggestion */

/** @param {string} literal @returns {ValueType} */
function typeOf(literal) {
  if (literal.startsWith('"')) return "text";
  if (literal === "true" || literal === "false") return "boolean";
  return /^-?\d/.test(literal) ? "number" : "JSON";
}

/** @param {string} name @param {string} type @param {string} text */
function toLiteral(name, type, text) {
  if (type === "text") return JSON.stringify(text);
  const literal = type === "boolean" ? text.trim().toLowerCase() : text.trim();
  if (isJSON(literal) && (type === "JSON" || typeOf(literal) === type)) return literal;
  const wanted = { number: "a number", boolean: "true or false" }[type] ?? "valid JSON";
  throw new Error(`The value of “${name}” must be ${wanted}.`);
}

/**
 * @param {string} label
 * @param {{initial?: Table, suggestions?: Suggestion[]}} [options]
 * @returns {{element: HTMLElement, read: () => Table}} `read` throws if a value does not fit its type
 */
export function tableEditor(label, { initial = {}, suggestions = [] } = {}) {
  /** @type {Set<{name: HTMLInputElement, value: HTMLInputElement, type: HTMLSelectElement}>} */
  const entries = new Set();
  const addButton = button("+ Add", () => add("", "text").name.focus(), "chip");
  const chips = suggestions.map(([name, type, example]) =>
    button(name, () => add(name, type, "", example).value.focus(), "chip"),
  );
  const adders = h("div", { class: "row" }, addButton, chips);
  const element = h("fieldset", { class: "field" }, h("legend", {}, label), adders);

  /** @param {string} name @param {ValueType} type */
  function add(name, type, value = "", example = "value") {
    const entry = {
      name: input({ value: name, placeholder: "name", "aria-label": "Entry name" }),
      value: input({ value, placeholder: example, "aria-label": "Entry value" }),
      type: select(["text", "number", "boolean", "JSON"], type),
    };
    entry.type.ariaLabel = "Entry type";
    const onclick = () => {
      entries.delete(entry);
      line.remove();
      addButton.focus();
    };
    const remove = h("button", { type: "button", class: "quiet", "aria-label": "Remove entry", onclick }, "✕");
    const line = h("div", { class: "entry" }, entry.name, entry.value, entry.type, remove);
    entries.add(entry);
    adders.before(line);
    return entry;
  }

  function read() {
    /** @type {Map<string, string>} */
    const members = new Map();
    for (const entry of entries) {
      const name = entry.name.value.trim();
      if (name === "" && entry.value.value === "") continue;
      if (name === "") throw new Error(`The value “${entry.value.value}” needs a name.`);
      if (members.has(name)) throw new Error(`“${name}” is there twice.`);
      members.set(name, `${JSON.stringify(name)}:${toLiteral(name, entry.type.value, entry.value.value)}`);
    }
    return parse(`{${[...members.values()].join(",")}}`);
  }

  for (const [name, literal] of literals(initial)) {
    const type = typeOf(literal);
    add(name, type, type === "text" ? JSON.parse(literal) : literal);
  }
  return { element, read };
}
