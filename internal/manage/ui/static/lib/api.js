// Calls the HTTP API, and tells the shell when the session ends.

import { visibleName } from "./format.js";
import { isJSON, parse, stringify } from "./json.js";
import { inPlainWords } from "./reasons.js";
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
  /** @type {(trouble: ApiError | undefined) => void} */
  outage: () => {},
  /** @type {(error: ApiError) => void} */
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

/** Gives undefined for what does not exist. @param {string} route @param {import("./router.js").Query} [query] */
export async function ifPresent(route, query) {
  try {
    return await get(route, query);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

/** Guards a form that creates, as a PUT would silently replace or keep. @param {string} route @param {string} name */
export async function checkNewName(route, name) {
  if (name !== name.trim())
    throw new Error(`The name “${visibleName(name)}” begins or ends with a space, which is easy to miss. Remove it.`);
  if (await ifPresent(route))
    throw new Error(`The name “${name}” is taken. Choose another, or edit the one that has it.`);
}

/** @typedef {{body?: BodyInit, headers?: Record<string, string>, signal?: AbortSignal, patient?: boolean}} Options */

/**
 * @param {string} method
 * @param {string} route below /api
 * @param {Options} options
 * @returns {Promise<any>} the decoded answer, if it has a body
 */
export async function request(method, route, options) {
  const text = await requestText(method, route, options);
  return text === "" ? undefined : parse(text);
}

/** @param {string} method @param {string} route @param {Options} options a patient read has no timeout */
export async function requestText(method, route, { body, headers, signal, patient = false }) {
  // A browser resolves such segments even when encoded, and would address another object.
  if (/\/\.\.?(\/|\?|$)/.test(route))
    throw new Error("A browser cannot address the names “.” and “..”. Use the command line.");
  const writing = method !== "GET";
  const signals = [signal ?? [], writing || patient ? [] : AbortSignal.timeout(readTimeoutMillis)].flat();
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
    throw new ApiError(0, "This node is not answering.", writing);
  }
  if (response.ok) return text;
  throw refusalOf(response, text, writing);
}

/**
 * Opens an answer that has no end, and gives its lines of JSON.
 * @param {string} route @param {AbortSignal} signal @returns {Promise<AsyncIterable<any>>}
 */
export async function openLines(route, signal) {
  const headers = { "X-Requested-With": "warren-ui" };
  const response = await fetch(`api/${route}`, { headers, cache: "no-store", signal }).catch(() => {
    throw new ApiError(0, "This node is not answering.", false);
  });
  if (!response.ok || !response.body) throw refusalOf(response, await response.text(), false);
  return linesOf(response.body.pipeThrough(new TextDecoderStream()).getReader());
}

/** @param {ReadableStreamDefaultReader<string>} reader */
async function* linesOf(reader) {
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines.filter(Boolean).map(parse);
  }
}

/** @param {Response} response @param {string} text @param {boolean} writing */
function refusalOf(response, text, writing) {
  /** @type {{error?: string, reason?: string}} */
  const answer = (isJSON(text) && JSON.parse(text)) || {};
  const error = new ApiError(
    response.status,
    inPlainWords(answer.reason ?? `The node answered ${response.status}`),
    writing,
  );
  // The API spells a missing login with a z, and a missing permission with an s.
  if (answer.error === "not_authorized") watchers.loggedOut(error);
  return error;
}
