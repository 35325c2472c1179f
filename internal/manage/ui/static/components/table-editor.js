// Edits a field table: arguments, headers or a policy's definition. Every value has an explicit type.

import { h } from "../lib/dom.js";
import { fromLiterals, isJSON, literals } from "../lib/json.js";
import { input, select } from "./form.js";
import { button } from "./layout.js";

/** @typedef {"text" | "number" | "boolean" | "JSON"} ValueType */
/** @typedef {[name: string, type: ValueType, example: string]} Suggestion */

const jsonTypes = ["text", "number", "boolean", "JSON"];

/** The commoner of the types that a header can have and JSON cannot. A binary value is in base64. */
const headerTypes = ["timestamp", "decimal", "binary"];

/** @param {string} literal @returns {ValueType} */
function typeOf(literal) {
  if (literal.startsWith('"')) return "text";
  if (literal === "true" || literal === "false") return "boolean";
  return /^-?\d/.test(literal) ? "number" : "JSON";
}

/** @param {string} name @param {string} type @param {string} text */
function toLiteral(name, type, text) {
  if (type === "text" || !jsonTypes.includes(type)) return JSON.stringify(text);
  const literal = type === "boolean" ? text.trim().toLowerCase() : text.trim();
  if (isJSON(literal) && (type === "JSON" || typeOf(literal) === type)) return literal;
  const wanted = { number: "a number", boolean: "true or false" }[type] ?? "valid JSON";
  throw new Error(`The value of “${name}” must be ${wanted}.`);
}

/**
 * @param {string} label
 * @param {{initial?: Table, typed?: TypedHeaders, suggestions?: Suggestion[]}} [options] with `typed`, it edits headers
 * @returns {{element: HTMLElement, read: () => Table, readTyped: () => TypedHeaders}} `read` throws if a value does not fit its type
 */
export function tableEditor(label, { initial = {}, typed, suggestions = [] } = {}) {
  /** @type {Set<{name: HTMLInputElement, value: HTMLInputElement, type: HTMLSelectElement}>} */
  const entries = new Set();
  /**
   * An input cannot hold every value, such as a line break. So an entry that is not edited is not read from it.
   * @type {Map<object, {shown: string, member: [string, string]}>}
   */
  const originals = new Map();
  /** @param {ReturnType<typeof add>} entry */
  const contentOf = ({ name, value, type }) => JSON.stringify([name.value, value.value, type.value]);
  const addButton = button("+ Add", () => add("", "text").name.focus(), "chip");
  addButton.ariaLabel = `Add to ${label}`;
  const chips = suggestions.map(([name, type, example]) =>
    button(name, () => add(name, type, "", example).value.focus(), "chip"),
  );
  const adders = h("div", { class: "row" }, addButton, chips);
  const element = h("fieldset", { class: "field" }, h("legend", {}, label), adders);

  /** @param {string} name @param {string} type */
  function add(name, type, value = "", example = "value") {
    const entry = {
      name: input({ value: name, placeholder: "name", "aria-label": "Entry name" }),
      value: input({ value, placeholder: example, "aria-label": "Entry value" }),
      type: select([...new Set([...jsonTypes, ...(typed ? headerTypes : []), type])], type),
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
    /** @param {string} name @param {string} literal */
    function keep(name, literal) {
      if (members.has(name)) throw new Error(`“${name}” is there twice.`);
      members.set(name, literal);
    }
    for (const entry of entries) {
      const original = originals.get(entry);
      if (original?.shown === contentOf(entry)) {
        keep(...original.member);
        continue;
      }
      const name = entry.name.value.trim();
      if (name === "" && entry.value.value === "") continue;
      if (name === "") throw new Error(`The value “${entry.value.value}” needs a name.`);
      keep(name, toLiteral(name, entry.type.value, entry.value.value));
    }
    return fromLiterals(members);
  }

  const readTyped = () =>
    Object.fromEntries(
      [...entries]
        .filter(({ type }) => !jsonTypes.includes(type.value))
        .map(({ name, type, value }) => [name.value.trim(), { type: type.value, value: value.value.trim() }]),
    );

  for (const [name, literal] of literals(initial)) {
    const header = typed && Object.hasOwn(typed, name) ? typed[name] : undefined;
    const type = header?.type ?? typeOf(literal);
    const entry = add(name, type, header?.value ?? (type === "text" ? JSON.parse(literal) : literal));
    originals.set(entry, { shown: contentOf(entry), member: [name, literal] });
  }
  return { element, read, readTyped };
}
