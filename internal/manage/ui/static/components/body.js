// Shows a message's body as JSON, text or a hex dump.

import { h } from "../lib/dom.js";
import { isJSON } from "../lib/json.js";
import { muted } from "./values.js";

const dumpedBytes = 1024;

/** Deeper JSON is not indented further, which would take space by the square of its depth. */
const maxIndent = 24;

const jsonToken = /"(?:[^"\\]|\\.)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g;

/** Indents token by token, as parsing would round numbers, reorder names and drop repeated ones. @param {string} json */
function indented(json) {
  let depth = 0;
  /** @param {number} change */
  const newline = (change) => `\n${"  ".repeat(Math.min((depth += change), maxIndent))}`;
  return (json.match(jsonToken) ?? []).map((token) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    if (token.endsWith(":")) return `${token.slice(0, -1).trimEnd()}: `;
    return h("span", { class: token.startsWith('"') ? "accent" : "violet" }, token);
  });
}

/** @param {string} base64 */
export const decode = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, line) => {
    const part = [...bytes.subarray(16 * line, 16 * line + 16)];
    const hex = part.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const text = String.fromCharCode(...part).replace(/[^ -~]/g, ".");
    return [muted((16 * line).toString(16).padStart(4, "0")), `  ${hex.padEnd(47)}  `, muted(text), "\n"];
  });
}

/** Bytes can be valid UTF-8 and yet no text: text has no control characters but white space. @param {Message} message */
export const isBinary = ({ payload, payload_encoding }) =>
  payload_encoding === "base64" || /[^\P{Cc}\t\n\r]/u.test(payload);

/** @param {string} label @param {Child} content */
const folded = (label, content) => h("details", {}, h("summary", { class: "muted" }, label), content);

/** The likelier view comes first, and the other is folded under it. @param {Message} message @returns {{element: Child, shownBytes: number}} */
export function bodyView(message) {
  const { payload, payload_encoding } = message;
  const isUTF8 = payload_encoding === "string";
  const bytes = isUTF8 ? new TextEncoder().encode(payload) : decode(payload);
  const start = bytes.subarray(0, dumpedBytes);
  const hex = h("pre", { class: "hex", tabindex: 0 }, hexDump(start));
  const text = () => h("pre", { tabindex: 0 }, isJSON(payload) ? indented(payload) : payload || muted("(empty)"));
  if (isBinary(message)) return { element: [hex, isUTF8 && folded("As text", text())], shownBytes: start.length };
  const label = start.length < bytes.length ? "Hex dump of its start" : "Hex dump";
  return { element: [text(), payload && folded(label, hex)], shownBytes: bytes.length };
}
