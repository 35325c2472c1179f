// Lists, adds and removes bindings, for the pages of both their ends.

import { get, path, post, remove } from "../lib/api.js";
import { exchangeName, plural } from "../lib/format.js";
import { nameField, vhostField } from "./choices.js";
import { confirmDialog, formDialog, openAfter } from "./dialog.js";
import { field, input, select, sideBySide } from "./form.js";
import { button } from "./layout.js";
import { exchangeLink, queueLink } from "./links.js";
import { tableEditor } from "./table-editor.js";
import { badge, code, muted, pairs } from "./values.js";

/** @typedef {import("./table.js").Column<Binding>} Column */

/** @param {Pick<Binding, "vhost" | "source" | "destination" | "destination_type">} binding */
const between = ({ vhost, source, destination_type, destination }) =>
  path`bindings/${vhost}/e/${source}/${destination_type.charAt(0)}/${destination}`;

/** A browser would resolve the keys “.” and “..”. The API decodes a properties key once more. @param {Binding} binding */
export const bindingKey = (binding) => between(binding) + path`/${binding.properties_key.replaceAll(".", "%2E")}`;

/** An auto-delete exchange goes with its last binding. @param {Binding} binding */
async function sourceWarning({ vhost, source }) {
  /** @type {Exchange} */
  const { auto_delete, messages_delayed: held } = await get(path`exchanges/${vhost}/${source}`);
  if (!auto_delete) return undefined;
  const { total_count } = await get(path`exchanges/${vhost}/${source}/bindings/source`, { page: 1, page_size: 1 });
  const along = held ? `, with the ${plural(held, "delayed message")} that it holds` : "";
  return total_count === 1 && ` It is the last binding of an auto-delete exchange, which is deleted too${along}.`;
}

/** @param {Binding} binding */
function unbind(binding) {
  const { source, destination, routing_key } = binding;
  const args = pairs(binding.arguments);
  const ends = `“${exchangeName(source)}” will no longer route to “${destination}” by the key “${routing_key}”`;
  return openAfter(sourceWarning(binding), (warning) =>
    confirmDialog({
      title: "Remove this binding?",
      consequence: [ends, args && [" and the arguments ", args], ".", warning],
      action: "Unbind",
      submit: () => remove(bindingKey(binding)).then(() => "Binding removed."),
    }),
  );
}

/** @type {Column} */
export const sourceColumn = { label: "From", sort: "source", cell: (b) => exchangeLink(b.vhost, b.source) };

/** @type {Column} */
export const destinationColumn = {
  label: "To",
  sort: "destination",
  cell: (b) =>
    b.destination_type === "queue"
      ? queueLink(b.vhost, b.destination)
      : [exchangeLink(b.vhost, b.destination), " ", badge("exchange")],
};

/** @type {Column[]} */
export const ruleColumns = [
  { label: "Routing key", sort: "routing_key", cell: (b) => code(b.routing_key) },
  { label: "Arguments", cell: (b) => pairs(b.arguments) },
  { label: "", cell: (b) => (b.source === "" ? muted("built in") : button("Unbind", () => unbind(b), "quiet danger")) },
];

/** @param {Partial<Binding>} [known] */
export function bindDialog(known = {}) {
  const vhost = vhostField(known.vhost);
  const kind = select(
    [
      ["queue", "Queue"],
      ["exchange", "Exchange"],
    ],
    known.destination_type,
  );
  const source = nameField("From exchange", () => ["exchanges", vhost.control.value], {
    required: true,
    value: known.source,
    autofocus: !known.source,
  });
  const destination = nameField("To", () => [`${kind.value}s`, vhost.control.value], {
    required: true,
    value: known.destination,
    autofocus: true,
  });
  const key = input();
  const args = tableEditor("Arguments", { suggestions: [["x-match", "text", "all or any"]] });
  formDialog({
    title: "New binding",
    action: "Bind",
    fields: [
      sideBySide(source.element, vhost.element),
      sideBySide(destination.element, field("Kind", kind)),
      field(
        "Routing key",
        key,
        "On a topic exchange, * stands for one word and # for any number. On a consistent hash, it is a weight.",
      ),
      args.element,
    ],
    async submit() {
      const ends = {
        vhost: vhost.control.value,
        source: source.control.value,
        destination: destination.control.value,
        destination_type: kind.value,
      };
      await post(between(ends), { routing_key: key.value, arguments: args.read() });
      return `Bound “${ends.destination}” to “${ends.source}”.`;
    },
  });
}
