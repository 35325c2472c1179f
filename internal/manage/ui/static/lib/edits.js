// An edit changes only what was edited. The API replaces whole objects, so a form reads its
// object again when it is saved, and lays the edits over that.

import { ifPresent } from "./api.js";
import { fromLiterals, literals } from "./json.js";

/**
 * @param {Table} shown the form's values when it opened
 * @param {Table} edited its values now
 * @param {Table} current what is stored now
 */
export function withEdits(shown, edited, current) {
  const [before, after] = [new Map(literals(shown)), new Map(literals(edited))];
  const merged = new Map(literals(current));
  for (const name of before.keys()) if (!after.has(name)) merged.delete(name);
  for (const [name, literal] of after) if (before.get(name) !== literal) merged.set(name, literal);
  return fromLiterals(merged);
}

/** Saving an object that has gone would bring it back. @param {string} route @returns {Promise<any>} */
export async function reread(route) {
  const current = await ifPresent(route);
  if (!current) throw new Error("It was deleted while this form was open, so nothing was saved.");
  return current;
}
