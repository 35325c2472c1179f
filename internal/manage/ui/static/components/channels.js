import { channelLink } from "./links.js";
import { badge, badges, count, rate } from "./values.js";

/** @param {Channel} channel */
export const channelMode = (channel) =>
  badges(channel.confirm && badge("confirm"), channel.transactional && badge("transactional"));

/** @type {import("./table.js").Column<Channel>} */
export const channelNameColumn = { label: "Channel", sort: "name", cell: (c) => channelLink(c.name) };

/** @type {import("./table.js").Column<Channel>[]} */
export const channelColumns = [
  { label: "Mode", cell: channelMode },
  { label: "Consumers", sort: "consumer_count", numeric: true, cell: (c) => count(c.consumer_count) },
  { label: "Prefetch", sort: "prefetch_count", numeric: true, cell: (c) => count(c.prefetch_count) },
  { label: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (c) => count(c.messages_unacknowledged) },
  { label: "Published", sort: "message_stats.publish_details.rate", numeric: true, cell: (c) => rate(c, "publish") },
  {
    label: "Delivered",
    sort: "message_stats.deliver_get_details.rate",
    numeric: true,
    cell: (c) => rate(c, "deliver_get"),
  },
];
