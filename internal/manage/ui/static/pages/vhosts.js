import { formDialog } from "../components/dialog.js";
import { droppedColumn } from "../components/drops.js";
import { field, input, select } from "../components/form.js";
import { button, pageHeader } from "../components/layout.js";
import { vhostLink } from "../components/links.js";
import { nameKey, searchableList } from "../components/list.js";
import { bytes, count, muted, rate } from "../components/values.js";
import { blockedBadge } from "../components/vhost-limits.js";
import { checkNewName, path, put } from "../lib/api.js";

/** @type {import("../components/table.js").Column<VHost>[]} */
const columns = [
  { label: "Name", sort: "name", cell: (v) => [vhostLink(v.name), " ", blockedBadge(v)] },
  { label: "Description", cell: (v) => muted(v.description) },
  { label: "Ready", sort: "messages_ready", numeric: true, cell: (v) => count(v.messages_ready) },
  { label: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (v) => count(v.messages_unacknowledged) },
  { label: "Stored", sort: "stored_bytes", numeric: true, cell: (v) => bytes(v.stored_bytes) },
  droppedColumn,
  { label: "Published", sort: "message_stats.publish_details.rate", numeric: true, cell: (v) => rate(v, "publish") },
  {
    label: "Delivered",
    sort: "message_stats.deliver_get_details.rate",
    numeric: true,
    cell: (v) => rate(v, "deliver_get"),
  },
];

function newVHost() {
  const name = input({ required: true });
  const description = input();
  const type = select(["classic", "quorum"]);
  formDialog({
    title: "New virtual host",
    action: "Create",
    fields: [
      field("Name", name),
      field("Description", description),
      field("Default queue type", type, "For queues that are declared without one."),
    ],
    async submit() {
      await checkNewName(path`vhosts/${name.value}`, name.value);
      await put(path`vhosts/${name.value}`, { description: description.value, default_queue_type: type.value });
      return `Created “${name.value}”, with full permissions for you.`;
    },
  });
}

/** @param {AbortSignal} signal */
export const vhostsPage = (signal) => [
  pageHeader("Virtual hosts", { actions: button("New virtual host", newVHost, "primary") }),
  searchableList(signal, {
    noun: "virtual host",
    route: () => "vhosts",
    columns,
    key: nameKey,
    empty: "Create one, so that clients can connect.",
  }),
];
