import { vhostField } from "../components/choices.js";
import { windowArguments } from "../components/deduplication.js";
import { formDialog } from "../components/dialog.js";
import { droppedColumn } from "../components/drops.js";
import { checkbox, field, input, select, sideBySide } from "../components/form.js";
import { button, pageHeader, row } from "../components/layout.js";
import { exchangeLink } from "../components/links.js";
import { nameKey, searchableList, vhostColumn } from "../components/list.js";
import { tableEditor } from "../components/table-editor.js";
import { badge, badges, rate } from "../components/values.js";
import { checkNewName, inVHost, path, put } from "../lib/api.js";
import { count } from "../lib/format.js";

/** @type {[string, string][]} */
const types = [
  ["direct", "direct: the key is equal"],
  ["topic", "topic: the key fits a pattern"],
  ["fanout", "fanout: every binding"],
  ["headers", "headers: the headers match"],
  ["x-consistent-hash", "x-consistent-hash: one binding, by a hash and weights"],
  ["x-delayed-message", "x-delayed-message: after a delay, as its x-delayed-type"],
  ["x-local-random", "x-local-random: one binding, at random"],
  ["x-message-deduplication", "x-message-deduplication: every binding, without repeats"],
];

/** @type {import("../components/table-editor.js").Suggestion[]} */
const suggestions = [
  ["alternate-exchange", "text", "an exchange"],
  ["x-delayed-type", "text", "direct, topic, fanout or headers"],
  ["hash-header", "text", "a header"],
  ["hash-property", "text", "message_id"],
  ...windowArguments,
];

/** @param {Exchange} x */
const features = (x) =>
  badges(
    !x.durable && badge("transient", "warn"),
    x.auto_delete && badge("auto-delete"),
    x.internal && badge("internal"),
    x.alternate_exchange !== undefined && badge("alternate"),
    x.deduplication && badge("deduplicates"),
    Boolean(x.messages_delayed) && badge(`holds ${count(x.messages_delayed ?? 0)}`, "blue"),
    x.unroutable_samples > 0 && badge("unroutable publishes", "warn"),
    x.policy && badge(`policy ${x.policy}`),
  );

/** @type {import("../components/table.js").Column<Exchange>[]} */
const columns = [
  { label: "Name", sort: "name", cell: (x) => exchangeLink(x.vhost, x.name) },
  vhostColumn,
  { label: "Type", sort: "type", cell: (x) => x.type },
  { label: "Features", cell: features },
  droppedColumn,
  { label: "In", sort: "message_stats.publish_in_details.rate", numeric: true, cell: (x) => rate(x, "publish_in") },
  { label: "Out", sort: "message_stats.publish_out_details.rate", numeric: true, cell: (x) => rate(x, "publish_out") },
];

function newExchange() {
  const name = input({ required: true });
  const vhost = vhostField();
  const type = select(types);
  const durable = checkbox("Durable", true);
  const autoDelete = checkbox("Delete after its last binding");
  const internal = checkbox("Internal");
  const args = tableEditor("Arguments", { suggestions });
  formDialog({
    title: "New exchange",
    action: "Create",
    fields: [
      sideBySide(field("Name", name), vhost.element),
      field("Type", type),
      row(durable.element, autoDelete.element, internal.element),
      args.element,
    ],
    async submit() {
      const route = path`exchanges/${vhost.control.value}/${name.value}`;
      await checkNewName(route, name.value);
      await put(route, {
        type: type.value,
        durable: durable.box.checked,
        auto_delete: autoDelete.box.checked,
        internal: internal.box.checked,
        arguments: args.read(),
      });
      return `Created “${name.value}”.`;
    },
  });
}

/** @param {AbortSignal} signal */
export const exchangesPage = (signal) => [
  pageHeader("Exchanges", { actions: button("New exchange", newExchange, "primary") }),
  searchableList(signal, {
    noun: "exchange",
    route: (vhost) => inVHost("exchanges", vhost),
    byVHost: true,
    columns,
    key: nameKey,
    empty: "Ask an administrator for permission to a virtual host.",
  }),
];
