// Lists, adds and removes bindings, for the pages of both their ends.

import { path, post, remove } from "../lib/api.js";
import { exchangeName } from "../lib/format.js";
import { nameField, vhostField } from "./choices.js";
import { confirmDialog, formDialog } from "./dialog.js";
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

/** @param {Binding} binding */
function unbind(binding) {
  const args = pairs(binding.arguments);
  confirmDialog({
    title: "Remove this binding?",
    consequence: [
      `“${exchangeName(binding.source)}” will no longer route to “${binding.destination}” by the key “${binding.routing_key}”`,
      args ? [" and the arguments ", args] : ".",
    ],
    action: "Unbind",
    submit: () => remove(bindingKey(binding)).then(() => "Binding removed."),
  });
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
