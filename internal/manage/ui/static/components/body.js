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

/** @param {Message} message @returns {{element: Child, shownBytes: number}} */
export function bodyView({ payload, payload_encoding }) {
  if (payload_encoding === "base64") {
    const start = decode(payload).subarray(0, dumpedBytes);
    return { element: h("pre", { tabindex: 0 }, hexDump(start)), shownBytes: start.length };
  }
  const content = isJSON(payload) ? indented(payload) : payload || muted("(empty)");
  return { element: h("pre", { tabindex: 0 }, content), shownBytes: new Blob([payload]).size };
}
