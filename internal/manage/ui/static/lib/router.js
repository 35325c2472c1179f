// The address after `#` holds the page and all of its filters, so that any view can be shared.

/** @typedef {Record<string, string | number | undefined>} Query */

/** @param {Query} query */
export function queryString(query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") search.set(name, String(value));
  }
  return search.size > 0 ? `?${search}` : "";
}

/** @param {string[]} segments @param {Query} [query] */
export const href = (segments, query = {}) => `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;

function split() {
  const [path = "", ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, search: new URLSearchParams(rest.join("?")) };
}

/** @param {string} name */
export const query = (name) => split().search.get(name) ?? "";

/** The current address with some filters changed. @param {Query} changes */
export function hrefWith(changes) {
  const { path, search } = split();
  return `#/${path}${queryString({ ...Object.fromEntries(search), ...changes })}`;
}

/** Records filters in the address without opening the page anew. @param {Query} changes */
export function setQuery(changes) {
  history.replaceState(null, "", hrefWith(changes));
}

/** @param {string} address from `href` */
export function navigate(address) {
  location.hash = address;
}

/**
 * Matches the current address against a pattern such as `queues/:vhost/:name`.
 * @param {string} pattern
 * @returns {string[] | undefined} the values of its parameters
 */
export function match(pattern) {
  const wanted = pattern.split("/");
  const actual = split().path.split("/");
  if (wanted.length !== actual.length) return undefined;
  if (wanted.some((part, i) => !part.startsWith(":") && part !== actual[i])) return undefined;
  try {
    return actual.filter((_, i) => wanted[i]?.startsWith(":")).map(decodeURIComponent);
  } catch {
    return undefined; // a broken percent escape
  }
}
