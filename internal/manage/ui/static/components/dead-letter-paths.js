// Where a queue's dead letters go, and whose dead letters come to a queue or an exchange.

import { ApiError, get, path, post } from "../lib/api.js";
import { count, exchangeName } from "../lib/format.js";
import { exchangeSegment, queueLink } from "./links.js";
import { deadLetterExchange, deadLetterKey } from "./queues.js";
import { notice } from "./states.js";

const namedSources = 10;

/** The fields of a queue that say where its dead letters go. */
export const deadLetterFields = "name,vhost,arguments,effective_policy_definition";

/** @param {string} vhost @param {string} exchange @param {string} key @param {AbortSignal} [signal] @returns {Promise<Explanation>} */
const explain = (vhost, exchange, key, signal) =>
  post(path`exchanges/${vhost}/${exchangeSegment(exchange)}/explain`, { routing_key: key }, signal);

/** Whether every dead letter takes the way that was explained, whatever its own key and headers. @param {Explanation} way @param {string | undefined} key */
const isCertain = (way, key) =>
  way.exchanges.every(
    (step) =>
      step.matched_count + step.missed_count === 0 ||
      step.routes_as === "fanout" ||
      (key !== undefined && ["direct", "topic"].includes(step.routes_as)),
  );

/** Says why a queue's dead letters can reach no queue, if that is so. @param {Queue} queue @param {AbortSignal} signal */
export async function deadEnd(queue, signal) {
  const [exchange, key] = [deadLetterExchange(queue), deadLetterKey(queue)];
  if (exchange === undefined || (exchange === "" && key === undefined)) return undefined;
  try {
    const way = await explain(queue.vhost, exchange, key ?? "", signal);
    if (way.queues.length > 0 || way.routed || !isCertain(way, key)) return undefined;
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    return `Its dead-letter exchange “${exchange}” does not exist. Declare it, or name another.`;
  }
  return exchange === ""
    ? `Its dead letters are meant for the queue “${key}”, which does not exist. Declare it, or name another.`
    : `Its dead-letter exchange “${exchangeName(exchange)}” leads its dead letters to no queue. Bind one to it.`;
}

/**
 * The exchanges from which bindings or alternates lead to a queue or an exchange.
 * @param {string} vhost @param {"queue" | "exchange"} kind @param {string} name
 */
async function exchangesLeadingTo(vhost, kind, name) {
  /** @type {[Binding[], Exchange[]]} */
  const [bindings, exchanges] = await Promise.all([
    get(path`bindings/${vhost}`, { columns: "source,destination,destination_type" }),
    get(path`exchanges/${vhost}`, { columns: "name,alternate_exchange" }),
  ]);
  const into = Map.groupBy(bindings, (b) => `${b.destination_type} ${b.destination}`);
  const fallingBackOn = Map.groupBy(exchanges, (x) => x.alternate_exchange);
  const found = new Set(kind === "exchange" ? [name] : into.get(`queue ${name}`)?.map((b) => b.source));
  found.delete(""); // the default exchange leads to every queue, by its name
  for (const exchange of found) {
    for (const { source } of into.get(`exchange ${exchange}`) ?? []) found.add(source);
    for (const { name } of fallingBackOn.get(exchange) ?? []) found.add(name);
  }
  return found;
}

/** The other queues whose dead letters can come here. @param {Named} object @param {"queue" | "exchange"} kind */
async function deadLetterSources({ vhost, name }, kind) {
  /** @type {Queue[]} */
  const queues = await get(path`queues/${vhost}`, { columns: deadLetterFields });
  const others = queues.filter((q) => deadLetterExchange(q) !== undefined && (kind !== "queue" || q.name !== name));
  if (others.length === 0) return [];
  const leadingHere = await exchangesLeadingTo(vhost, kind, name);
  return others.filter((q) => {
    const exchange = deadLetterExchange(q) ?? "";
    return exchange === "" ? kind === "queue" && deadLetterKey(q) === name : leadingHere.has(exchange);
  });
}

/** For the dialog that deletes a queue or an exchange. @param {Named} object @param {"queue" | "exchange"} kind */
export async function deadLetterSourcesWarning(object, kind) {
  const sources = await deadLetterSources(object, kind);
  if (sources.length === 0) return undefined;
  return notice(
    "warn",
    "Dead letters can come here from ",
    sources.slice(0, namedSources).map((q, i) => [i > 0 && ", ", queueLink(q.vhost, q.name)]),
    sources.length > namedSources && ` and ${count(sources.length - namedSources)} more`,
    ". Those with nowhere else to go will wait in the queue that they died in, or be dropped if it says at-most-once.",
  );
}
