// A dead letter's history, from its x-death header.

import { timestamp } from "../lib/format.js";
import { reasonMeanings } from "./drops.js";
import { exchangeLink, queueLink } from "./links.js";
import { table } from "./table.js";
import { badge, code, count, muted } from "./values.js";

/** @typedef {{queue: string, reason: string} & Table} Death */

/** Any publisher can write this header, so one of another shape is no history. @param {Message} message @returns {Death[]} */
export function deathsOf(message) {
  const header = message.properties.headers?.["x-death"];
  const sound =
    Array.isArray(header) &&
    header.every((death) => typeof death?.queue === "string" && typeof death.reason === "string");
  return sound ? header : [];
}

/** @param {string} vhost @param {Death[]} deaths newest first */
export function deathTable(vhost, deaths) {
  /** @param {Death} death */
  const route = ({ exchange, "routing-keys": keys }) => [
    typeof exchange === "string" && exchangeLink(vhost, exchange),
    Array.isArray(keys) && keys.map((key) => typeof key === "string" && [" ", code(key)]),
  ];
  return table(
    [
      { label: "First at", cell: ({ time }) => typeof time === "number" && timestamp(time) },
      { label: "Left the queue", cell: ({ queue }) => queueLink(vhost, queue) },
      { label: "Because", cell: ({ reason }) => [badge(reason, "warn"), " ", muted(reasonMeanings.get(reason))] },
      { label: "Had come by", cell: route },
      { label: "Times", numeric: true, cell: (death) => typeof death.count === "number" && count(death.count) },
    ],
    deaths,
  );
}
