import { vhostField } from "../components/choices.js";
import { waitingCount, waitingLine } from "../components/dead-letters.js";
import { formDialog } from "../components/dialog.js";
import { droppedColumn } from "../components/drops.js";
import { age } from "../components/flow.js";
import { checkbox, field, input, select, sideBySide } from "../components/form.js";
import { button, pageHeader, row } from "../components/layout.js";
import { queueLink } from "../components/links.js";
import { nameKey, searchableList, vhostColumn } from "../components/list.js";
import { queueArguments, queueFeatures } from "../components/queues.js";
import { tableEditor } from "../components/table-editor.js";
import { bytes, count, rate } from "../components/values.js";
import { checkNewName, inVHost, path, put } from "../lib/api.js";

/** @type {import("../components/table.js").Column<Queue>[]} */
const columns = [
  { label: "Name", sort: "name", cell: (q) => [queueLink(q.vhost, q.name), waitingLine(q)] },
  vhostColumn,
  { label: "Features", cell: queueFeatures },
  { label: "Ready", sort: "messages_ready", numeric: true, cell: (q) => count(q.messages_ready) },
  { label: "Oldest", sort: "oldest_message_age", numeric: true, cell: (q) => age(q.oldest_message_age) },
  { label: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (q) => count(q.messages_unacknowledged) },
  { label: "Retrying", sort: "messages_delayed", numeric: true, cell: (q) => count(q.messages_delayed) },
  { label: "Dead letters", sort: "messages_dlx", numeric: true, cell: waitingCount },
  droppedColumn,
  { label: "Size", sort: "message_bytes", numeric: true, cell: (q) => bytes(q.message_bytes) },
  { label: "Consumers", sort: "consumers", numeric: true, cell: (q) => count(q.consumers) },
  { label: "In", sort: "message_stats.publish_details.rate", numeric: true, cell: (q) => rate(q, "publish") },
  { label: "Out", sort: "message_stats.deliver_get_details.rate", numeric: true, cell: (q) => rate(q, "deliver_get") },
];

function newQueue() {
  const name = input({ required: true });
  const vhost = vhostField();
  const type = select([["", "Default of the virtual host"], "classic", "quorum", "stream"]);
  const durable = checkbox("Durable", true);
  const autoDelete = checkbox("Delete after its last consumer");
  const args = tableEditor("Arguments", { suggestions: queueArguments });
  formDialog({
    title: "New queue",
    action: "Create",
    fields: [
      sideBySide(field("Name", name), vhost.element),
      field("Type", type, "Every type is replicated. Choose the one that your applications declare."),
      row(durable.element, autoDelete.element),
      args.element,
    ],
    async submit() {
      const table = Object.assign(args.read(), type.value && { "x-queue-type": type.value });
      const route = path`queues/${vhost.control.value}/${name.value}`;
      await checkNewName(route, name.value);
      await put(route, {
        durable: durable.box.checked,
        auto_delete: autoDelete.box.checked,
        arguments: table,
      });
      return `Created “${name.value}”.`;
    },
  });
}

/** @param {AbortSignal} signal */
export const queuesPage = (signal) => [
  pageHeader("Queues", { actions: button("New queue", newQueue, "primary") }),
  searchableList(signal, {
    noun: "queue",
    route: (vhost) => inVHost("queues", vhost),
    byVHost: true,
    columns,
    key: nameKey,
    empty: "Create one with New queue, or let an application declare its own.",
  }),
];
