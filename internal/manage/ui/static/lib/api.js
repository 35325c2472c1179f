// Calls the HTTP API, and tells the shell when the node stops answering or the session ends.

import { isJSON, parse, stringify } from "./json.js";
import { queryString } from "./router.js";

const readTimeoutMillis = 20_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message @param {boolean} writing */
  constructor(status, message, writing) {
    super(message);
    this.status = status;
    this.writing = writing;
  }
}

/** Whether trying again later may help. @param {unknown} error */
export const isOutage = (error) => error instanceof ApiError && [0, 502, 503, 504].includes(error.status);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Set by the shell. */
export const watchers = {
  /** @type {(trouble: string | undefined) => void} */
  outage: () => {},
  loggedOut: () => {},
};

/**
 * A template tag that encodes each value as one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {...string} names
 */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

/** A list in one virtual host, or in all if that is empty. @param {string} list @param {string} vhost */
export const inVHost = (list, vhost) => (vhost ? `${list}/${encodeURIComponent(vhost)}` : list);

/** @param {string} route @param {import("./router.js").Query} [query] @param {AbortSignal} [signal] */
export const get = (route, query = {}, signal) => request("GET", route + queryString(query), { signal });

/** @param {string} route @param {unknown} body */
export const put = (route, body) => request("PUT", route, { body: stringify(body) });

/** @param {string} route @param {unknown} body @param {AbortSignal} [signal] */
export const post = (route, body, signal) => request("POST", route, { body: stringify(body), signal });

/** @param {string} route @param {Record<string, string>} [headers] */
export const remove = (route, headers) => request("DELETE", route, { headers });

/** Guards a form that creates, as a PUT would silently replace. @param {string} route @param {string} name */
export async function refuseIfTaken(route, name) {
  try {
    await get(route);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return;
    throw error;
  }
  throw new Error(`The name “${name}” is taken. Choose another, or edit the one that has it.`);
}

/**
 * @param {string} method
 * @param {string} route below /api
 * @param {{body?: BodyInit, headers?: Record<string, string>, signal?: AbortSignal}} options
 * @returns {Promise<any>} the decoded answer, if it has a body
 */
export async function request(method, route, { body, headers, signal }) {
  // A browser resolves such segments even when encoded, and would address another object.
  if (/\/\.\.?(\/|\?|$)/.test(route))
    throw new Error("A browser cannot address the names “.” and “..”. Use the command line.");
  const writing = method !== "GET";
  const signals = [signal ?? [], writing ? [] : AbortSignal.timeout(readTimeoutMillis)].flat();
  let response, text;
  try {
    response = await fetch(`api/${route}`, {
      method,
      body,
      headers: { "Content-Type": "application/json", "X-Requested-With": "warren-ui", ...headers },
      cache: "no-store",
      signal: AbortSignal.any(signals),
    });
    text = await response.text();
  } catch (cause) {
    if (signal?.aborted) throw cause;
    const error = new ApiError(0, "This node is not answering.", writing);
    watchers.outage(error.message);
    throw error;
  }
  if (response.ok) {
    watchers.outage(undefined);
    return text === "" ? undefined : parse(text);
  }

  /** @type {{error?: string, reason?: string}} */
  const answer = (isJSON(text) && JSON.parse(text)) || {};
  const error = new ApiError(
    response.status,
    sentence(answer.reason ?? `The node answered ${response.status}`),
    writing,
  );
  watchers.outage(isOutage(error) ? error.message : undefined);
  // The API spells a missing login with a z, and a missing permission with an s.
  if (answer.error === "not_authorized") watchers.loggedOut();
  throw error;
}

/** @param {string} text */
const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/\.?$/, ".");
