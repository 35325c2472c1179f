import { pageHeader } from "../components/layout.js";
import { searchableList } from "../components/list.js";
import { badge, code, count, muted } from "../components/values.js";
import { dateTime, visibleName } from "../lib/format.js";

/** @type {import("../components/table.js").Column<AuditRecord>[]} */
const columns = [
  { label: "When", sort: "id", cell: (a) => dateTime(a.timestamp) },
  { label: "User", sort: "user", cell: (a) => visibleName(a.user) || muted("the broker") },
  { label: "From", sort: "host", cell: (a) => muted(`${a.host} ${a.protocol}${a.outside ? ", outside login" : ""}`) },
  { label: "Action", sort: "action", cell: (a) => badge(a.action, a.messages > 0 ? "bad" : "muted") },
  { label: "Name", sort: "name", cell: (a) => visibleName(a.name) },
  { label: "Virtual host", sort: "vhost", cell: (a) => muted(visibleName(a.vhost)) },
  { label: "Messages lost", sort: "messages", numeric: true, cell: (a) => count(a.messages) },
  { label: "Detail", cell: (a) => a.detail && code(a.detail) },
];

/** @param {AbortSignal} signal */
export const auditPage = (signal) => [
  pageHeader("Audit trail"),
  searchableList(signal, {
    noun: "act",
    route: () => "audit",
    columns,
    key: (a) => String(a.id),
    empty: "Purges, deletions and changes of users, permissions and policies appear here, over any protocol.",
  }),
];
