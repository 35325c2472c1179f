import { consumerColumns, consumerKey } from "../components/consumers.js";
import { pageHeader } from "../components/layout.js";
import { searchableList } from "../components/list.js";
import { muted } from "../components/values.js";
import { inVHost } from "../lib/api.js";

const { tag, queue, channel, settings } = consumerColumns;

/** @type {import("../components/table.js").Column<Consumer>[]} */
const columns = [
  queue,
  { label: "Virtual host", sort: "queue.vhost", cell: (c) => muted(c.queue.vhost) },
  tag,
  channel,
  ...settings,
];

/** @param {AbortSignal} signal */
export const consumersPage = (signal) => [
  pageHeader("Consumers"),
  searchableList(signal, {
    noun: "consumer",
    route: (vhost) => inVHost("consumers", vhost),
    byVHost: true,
    columns,
    key: consumerKey,
    empty: "They appear when an application consumes from a queue.",
  }),
];
