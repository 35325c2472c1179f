// What the pages about queues share.

import { path } from "../lib/api.js";
import { windowArguments } from "./deduplication.js";
import { badge, badges } from "./values.js";

/** @param {Named} queue */
export const queueRoute = ({ vhost, name }) => path`queues/${vhost}/${name}`;

/** @type {import("./table-editor.js").Suggestion[]} */
export const queueArguments = [
  ["x-message-ttl", "number", "milliseconds"],
  ["x-expires", "number", "milliseconds"],
  ["x-max-length", "number", "messages"],
  ["x-max-length-bytes", "number", "bytes"],
  ["x-overflow", "text", "reject-publish"],
  ["x-dead-letter-exchange", "text", "an exchange"],
  ["x-dead-letter-routing-key", "text", "a key"],
  ["x-delivery-limit", "number", "deliveries"],
  ["x-max-priority", "number", "1 to 255"],
  ["x-single-active-consumer", "boolean", "true"],
  ["x-delayed-retry-type", "text", "failed, returned or all"],
  ["x-delayed-retry-min", "number", "milliseconds"],
  ["x-delayed-retry-max", "number", "milliseconds"],
  ...windowArguments,
  ["x-max-age", "text", "7D, in a stream"],
];

/** @param {string} type */
export const argumentsFor = (type) =>
  queueArguments.filter(([name]) => (type === "stream" ? /age$|bytes|dedup|cache/.test(name) : name !== "x-max-age"));

/** Settings worth a badge in a list, by their names in a policy. */
const notable = {
  "message-ttl": "TTL",
  expires: "expires",
  "max-length": "max length",
  "max-length-bytes": "max bytes",
  "dead-letter-exchange": "dead letters",
  "delivery-limit": "delivery limit",
  "max-priority": "priorities",
  "single-active-consumer": "single active",
  "delayed-retry-min": "retries",
  "message-deduplication": "deduplicates",
  "max-age": "max age",
};

/** @param {Queue} queue @param {string} name as in a policy */
export const setting = (queue, name) => queue.arguments[`x-${name}`] ?? queue.effective_policy_definition?.[name];

/** @param {unknown} value */
const ifText = (value) => (typeof value === "string" ? value : undefined);

/** @param {Queue} queue */
export const deadLetterExchange = (queue) => ifText(setting(queue, "dead-letter-exchange"));

/** @param {Queue} queue */
export const deadLetterKey = (queue) => ifText(setting(queue, "dead-letter-routing-key"));

/** The fields of a queue that `messagesHeld` reads. */
export const heldFields = "messages_ready,messages_unacknowledged,messages_delayed,messages_dlx";

/** All that would go with the queue. @param {Queue} q */
export const messagesHeld = (q) =>
  q.messages_ready + q.messages_unacknowledged + q.messages_delayed + (q.messages_dlx ?? 0);

/** What new settings do to the messages that a queue has. */
export const backlogAdvice =
  "A new TTL holds for messages that arrive from now on; those already queued keep the expiry that they came with, or none. " +
  "A lower length limit drops or dead-letters the oldest at once, unless the overflow is reject-publish.";

/** Shows what sets a queue apart from a plain durable one. @param {Queue} queue */
export function queueFeatures(queue) {
  const settings = Object.entries(notable).map(([name, label]) => {
    const value = setting(queue, name);
    if (name === "delayed-retry-min" && (setting(queue, "delayed-retry-type") ?? "disabled") === "disabled")
      return false;
    return value !== undefined && value !== false && badge(label, "muted", `${name}: ${value}`);
  });
  return badges(
    queue.type !== "classic" && badge(queue.type, "blue"),
    !queue.durable && badge("transient", "warn"),
    queue.exclusive && badge("exclusive"),
    queue.auto_delete && badge("auto-delete"),
    settings,
  );
}
