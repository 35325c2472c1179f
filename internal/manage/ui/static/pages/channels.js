import { channelColumns, channelNameColumn } from "../components/channels.js";
import { pageHeader } from "../components/layout.js";
import { nameKey, searchableList, vhostColumn } from "../components/list.js";
import { path } from "../lib/api.js";

/** @type {import("../components/table.js").Column<Channel>[]} */
const columns = [
  channelNameColumn,
  { label: "User", sort: "user", cell: (c) => c.user },
  vhostColumn,
  ...channelColumns,
];

/** @param {AbortSignal} signal */
export const channelsPage = (signal) => [
  pageHeader("Channels"),
  searchableList(signal, {
    noun: "channel",
    route: (vhost) => (vhost ? path`vhosts/${vhost}/channels` : "channels"),
    byVHost: true,
    columns,
    key: nameKey,
    empty: "They appear when clients open them. Without the monitoring tag, you see only your own.",
  }),
];
