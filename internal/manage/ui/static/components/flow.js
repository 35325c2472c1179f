// Why a queue grows: what comes in and from whom, and what goes out.

import * as format from "../lib/format.js";
import { facts, padded } from "./layout.js";
import { connectionLink, exchangeLink, queueLink } from "./links.js";
import { table } from "./table.js";
import { count, muted, rate } from "./values.js";

/** @param {number | undefined} millis */
export const age = (millis) => (millis === undefined ? muted("–") : format.duration(millis));

/** @param {string} vhost @returns {import("./table.js").Column<Publisher>[]} */
const publisherColumns = (vhost) => [
  {
    label: "Publisher",
    cell: (p) =>
      p.dead_letters_of
        ? ["Dead letters of ", queueLink(vhost, p.dead_letters_of)]
        : [p.user || muted("others"), p.peer_host && muted(` on ${p.peer_host}`)],
  },
  { label: "Client", cell: (p) => p.client },
  { label: "Latest connection", cell: (p) => p.connection && connectionLink(p.connection) },
  { label: "Exchange", cell: (p) => exchangeLink(vhost, p.exchange) },
  { label: "In", numeric: true, cell: (p) => format.rate(p.rate) },
  { label: "Messages", numeric: true, cell: (p) => count(p.messages) },
];

/** @param {Queue} queue */
export function flow(queue) {
  const publishers = queue.publishers ?? [];
  return [
    padded(
      facts([
        ["In", rate(queue, "publish")],
        ["Out", [rate(queue, "deliver_get"), " delivered, ", rate(queue, "ack"), " acked"]],
        ["Oldest message", queue.oldest_message_age !== undefined && `published ${age(queue.oldest_message_age)} ago`],
        [
          "Consumer capacity",
          queue.consumers > 0 && `${Math.round(100 * queue.consumer_capacity)}% of them can take a message now`,
        ],
      ]),
    ),
    publishers.length > 0
      ? table(publisherColumns(queue.vhost), publishers)
      : padded(muted("No message has come in the last five minutes.")),
  ];
}
