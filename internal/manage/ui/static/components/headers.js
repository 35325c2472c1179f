// Message headers, some of whose types JSON cannot tell. The API gives those again in `typed_headers`.

import { timestamp } from "../lib/format.js";
import { literals } from "../lib/json.js";
import { decode } from "./body.js";
import { code, muted } from "./values.js";

const shownBytes = 64;

/** Turns 15e-1 into 1.5, without the rounding of a float. @param {string} text */
function plainDecimal(text) {
  const [, sign, digits, scale] = /^(-?)(\d+)e-(\d+)$/.exec(text) ?? [];
  if (!digits || !Number(scale)) return digits ? sign + digits : text;
  const padded = digits.padStart(Number(scale) + 1, "0");
  return `${sign}${padded.slice(0, -Number(scale))}.${padded.slice(-Number(scale))}`;
}

/** @param {string} base64 */
function inHex(base64) {
  const bytes = decode(base64);
  const start = [...bytes.subarray(0, shownBytes)].map((byte) => byte.toString(16).padStart(2, "0"));
  return start.join(" ") + (bytes.length > shownBytes ? " …" : "");
}

/** @param {TypedHeader} header @param {string} literal as JSON has it */
function readable({ type, value }, literal) {
  if (type === "decimal") return plainDecimal(value);
  if (type === "timestamp") return `${value}, ${timestamp(Number(value))}`;
  return type === "binary" || type === "longstr" ? inHex(value) : literal;
}

/** @param {Table} headers @param {TypedHeaders} [typed] @returns {[name: string, value: Child][]} */
export const headerFacts = (headers, typed = {}) =>
  literals(headers).map(([name, literal]) => {
    const header = Object.hasOwn(typed, name) && typed[name];
    return [name, header ? [code(readable(header, literal)), " ", muted(header.type)] : code(literal)];
  });
