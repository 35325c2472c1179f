import { pageHeader } from "../components/layout.js";
import { connectionLink } from "../components/links.js";
import { nameKey, searchableList, vhostColumn } from "../components/list.js";
import { badge, badges, count, muted, stateBadge } from "../components/values.js";
import { path } from "../lib/api.js";
import { duration } from "../lib/format.js";

/** @param {Connection} connection */
const client = ({ client_properties: { connection_name, product } }) =>
  connection_name ? String(connection_name) : muted(String(product ?? ""));

/** @type {import("../components/table.js").Column<Connection>[]} */
const columns = [
  { label: "Connection", sort: "name", cell: (c) => connectionLink(c.name) },
  { label: "Client", sort: "user_provided_name", cell: client },
  { label: "Protocol", sort: "protocol", cell: (c) => c.protocol },
  { label: "User", sort: "user", cell: (c) => c.user },
  vhostColumn,
  { label: "Node", sort: "node", cell: (c) => c.node },
  { label: "State", cell: (c) => badges(stateBadge(c.state), c.ssl && badge("TLS")) },
  { label: "Channels", sort: "channels", numeric: true, cell: (c) => count(c.channels) },
  { label: "Open for", sort: "connected_at", numeric: true, cell: (c) => duration(Date.now() - c.connected_at) },
];

/** @param {AbortSignal} signal */
export const connectionsPage = (signal) => [
  pageHeader("Connections"),
  searchableList(signal, {
    noun: "connection",
    route: (vhost) => (vhost ? path`vhosts/${vhost}/connections` : "connections"),
    byVHost: true,
    columns,
    key: nameKey,
    empty: "Point a client at any node. Without the monitoring tag, you see only your own.",
  }),
];
