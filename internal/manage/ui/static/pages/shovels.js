// Shovels: how they fare, and how they are defined.

import { vhostField } from "../components/choices.js";
import { formDialog } from "../components/dialog.js";
import { checkbox, field, input, select, sideBySide } from "../components/form.js";
import { button, card, pageHeader } from "../components/layout.js";
import {
  addresses,
  deleteParameter,
  flowColumns,
  flowTable,
  parseURIs,
  restartButton,
} from "../components/link-status.js";
import { listCard, nameKey, vhostColumn } from "../components/list.js";
import { emptyState } from "../components/states.js";
import { code, muted } from "../components/values.js";
import { get, path, put, refuseIfTaken } from "../lib/api.js";
import { exchangeName } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";

/** @typedef {"src" | "dest"} End */

/** @param {End} end @param {string} label @param {string} keyHint */
function endFields(end, label, keyHint) {
  const name = input({ required: true });
  const kind = select([
    ["queue", "Queue"],
    ["exchange", "Exchange"],
  ]);
  const uri = input({ placeholder: "amqp://user:password@host" });
  const key = input();
  const keyField = field(`${label} routing key`, key, keyHint);
  kind.onchange = () => (keyField.hidden = kind.value === "queue");
  keyField.hidden = true;
  return {
    element: [
      sideBySide(field(label, name), field(`${label} kind`, kind)),
      keyField,
      field(`${label} URI`, uri, "Leave it empty for this virtual host."),
    ],
    /** @param {string} vhost */
    read: (vhost) => ({
      [`${end}-uri`]: parseURIs(uri.value) || path`amqp:///${vhost}`,
      [`${end}-${kind.value}`]: name.value,
      [`${end}-exchange-key`]: (kind.value === "exchange" && key.value) || undefined,
    }),
  };
}

function newShovel() {
  const name = input({ required: true });
  const vhost = vhostField();
  const source = endFields("src", "Source", "The shovel binds a queue of its own with this key.");
  const destination = endFields("dest", "Destination", "Leave it empty to keep each message's own.");
  const once = checkbox("Move only what is there now, then delete the shovel");
  formDialog({
    title: "New shovel",
    action: "Create",
    fields: [sideBySide(field("Name", name), vhost.element), source.element, destination.element, once.element],
    async submit() {
      const host = vhost.control.value;
      const route = path`parameters/shovel/${host}/${name.value}`;
      await refuseIfTaken(route, name.value);
      await put(route, {
        value: {
          ...source.read(host),
          ...destination.read(host),
          "src-delete-after": once.box.checked ? "queue-length" : "never",
        },
      });
      return `Created “${name.value}”.`;
    },
  });
}

/** @param {Table} value @param {End} end */
function describeEnd(value, end) {
  const kind = `${end}-exchange` in value ? "exchange" : "queue";
  const [name, key] = [value[`${end}-${kind}`], value[`${end}-exchange-key`]];
  return [
    typeof name === "string" ? [muted(`${kind} `), exchangeName(name)] : muted("each message's own exchange"),
    typeof key === "string" && [" ", code(key)],
    addresses(value[`${end}-uri`]),
  ];
}

/** @type {import("../components/table.js").Column<Parameter>[]} */
const definitionColumns = [
  { label: "Name", sort: "name", cell: (s) => s.name },
  vhostColumn,
  { label: "From", cell: (s) => describeEnd(s.value, "src") },
  { label: "To", cell: (s) => describeEnd(s.value, "dest") },
  {
    label: "",
    cell: (s) =>
      button(
        "Delete",
        () => deleteParameter(s, "shovel", "It stops. What it has not moved stays in its source queue."),
        "quiet danger",
      ),
  },
];

/** @type {import("../components/table.js").Column<Shovel>[]} */
const statusColumns = [
  { label: "Name", cell: (s) => s.name },
  vhostColumn,
  ...flowColumns,
  { label: "", cell: (s) => restartButton(path`shovels/vhost/${s.vhost}/${s.name}/restart`) },
];

/** @param {AbortSignal} signal */
function statusCard(signal) {
  /** @type {Live<Shovel[]>} */
  const shovels = new Live(signal, (request) => get("shovels", {}, request));
  const none = () =>
    emptyState(
      "Nothing is running",
      "A shovel moves messages from a queue or an exchange to another, here or on another broker.",
    );
  return card(
    "Status",
    shovels.view((all) => (all.length > 0 ? flowTable("shovel", statusColumns, all, nameKey) : none())),
  );
}

/** @param {AbortSignal} signal */
export const shovelsPage = (signal) => [
  pageHeader("Shovels", { actions: may("policymaker") && button("New shovel", newShovel, "primary") }),
  may("monitoring") && statusCard(signal),
  may("policymaker") &&
    listCard(signal, "Settings", {
      noun: "shovel",
      route: () => "parameters/shovel",
      columns: definitionColumns,
      key: nameKey,
      empty: "Create one with New shovel.",
    }),
];
