// JSON that keeps numbers as written. JavaScript would round a 64-bit id, and turn 1.0 into 1,
// which a headers exchange tells apart.

/** @type {WeakMap<object, Map<string, string>>} */
const spellings = new WeakMap();

/** @param {string} text @returns {any} */
export function parse(text) {
  return JSON.parse(text, function (key, value, { source }) {
    if (typeof value === "number" && source && source !== String(value)) {
      spellings.set(this, (spellings.get(this) ?? new Map()).set(key, source));
    }
    return value;
  });
}

/** @param {unknown} value @param {number} [indent] */
export function stringify(value, indent) {
  /** @this {object} @param {string} key @param {unknown} inner */
  function respell(key, inner) {
    const source = spellings.get(this)?.get(key);
    return source ? JSON.rawJSON(source) : inner;
  }
  return JSON.stringify(value, respell, indent);
}

/** Lists a table's names, each with its value as JSON text. @param {Table} table @returns {[string, string][]} */
export function literals(table) {
  return Object.entries(table)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, spellings.get(table)?.get(name) ?? stringify(value)]);
}

/** The reverse of `literals`. @param {Iterable<[string, string]>} entries @returns {Table} */
export const fromLiterals = (entries) =>
  parse(`{${[...entries].map(([name, literal]) => `${JSON.stringify(name)}:${literal}`).join(",")}}`);

/** A copy without some names. @param {Table} table @param {...string} names */
export const without = (table, ...names) => fromLiterals(literals(table).filter(([name]) => !names.includes(name)));

/** @param {string} text */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
