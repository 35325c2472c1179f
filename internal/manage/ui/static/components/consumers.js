import { rate } from "../lib/format.js";
import { age } from "./flow.js";
import { channelLink, queueLink } from "./links.js";
import { badge, badges, code, count, muted, pairs } from "./values.js";

/** @typedef {import("./table.js").Column<Consumer>} Column */

/** @param {Consumer} consumer */
export const consumerKey = (consumer) => `${consumer.channel_details.name} ${consumer.consumer_tag}`;

/** @type {Record<"tag" | "queue" | "channel", Column> & {settings: Column[]}} */
export const consumerColumns = {
  tag: { label: "Tag", sort: "consumer_tag", cell: (c) => code(c.consumer_tag) },
  queue: { label: "Queue", sort: "queue.name", cell: (c) => queueLink(c.queue.vhost, c.queue.name) },
  channel: { label: "Channel", sort: "channel_details.name", cell: (c) => channelLink(c.channel_details.name) },
  settings: [
    {
      label: "State",
      cell: (c) =>
        badges(
          c.active ? badge("active", "good") : badge("waiting"),
          c.stuck && badge("stuck", "bad"),
          !c.ack_required && badge("no ack", "warn"),
          c.exclusive && badge("exclusive"),
          c.offset !== undefined && badge(`at offset ${c.offset}`, "blue"),
        ),
    },
    { label: "Arguments", cell: (c) => pairs(c.arguments) },
    {
      label: "Prefetch",
      sort: "prefetch_count",
      numeric: true,
      cell: (c) => (c.prefetch_count ? count(c.prefetch_count) : muted("unlimited")),
    },
    { label: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (c) => count(c.messages_unacknowledged) },
    { label: "Oldest unacked", sort: "oldest_unacked_age", numeric: true, cell: (c) => age(c.oldest_unacked_age) },
    { label: "Acks", sort: "ack_rate", numeric: true, cell: (c) => rate(c.ack_rate) },
  ],
};
