// What queues and exchanges share about dropping repeats.

import { count, duration, plural } from "../lib/format.js";

/** @type {import("./table-editor.js").Suggestion[]} */
export const windowArguments = [
  ["x-message-deduplication", "boolean", "true"],
  ["x-cache-size", "number", "keys"],
  ["x-cache-ttl", "number", "milliseconds"],
];

/** @param {{deduplication?: Deduplication}} object @returns {import("./layout.js").Fact} */
export function windowFact({ deduplication }) {
  if (!deduplication) return false;
  if (deduplication.while_queued) return ["Repeats", "are dropped while a message with the same key is in the queue"];
  const { dropped, keys, size, ttl } = deduplication;
  const lifetime = ttl > 0 ? `, each for ${ttl < 1000 ? `${ttl} ms` : duration(ttl)}` : "";
  return ["Repeats", `${count(dropped)} dropped. The window has ${count(keys)} of ${plural(size, "key")}${lifetime}.`];
}
