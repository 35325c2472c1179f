// Shovels: how they fare, and how they are defined.

import { button, card, pageHeader } from "../components/layout.js";
import { buffersAreKept, leftBuffers } from "../components/link-buffers.js";
import { addresses, deleteParameter, flowColumns, flowTable, restartButton } from "../components/link-status.js";
import { listCard, nameKey, vhostColumn } from "../components/list.js";
import { kindOfEnd, shovelDialog } from "../components/shovel-dialog.js";
import { emptyState } from "../components/states.js";
import { code, muted } from "../components/values.js";
import { get, path } from "../lib/api.js";
import { exchangeName } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";

/** @param {Table} value @param {import("../components/shovel-dialog.js").End} end */
function describeEnd(value, end) {
  const kind = kindOfEnd(value, end);
  const [name, key] = [value[`${end}-${kind}`], value[`${end}-exchange-key`]];
  return [
    typeof name === "string" ? [muted(`${kind} `), exchangeName(name)] : muted("each message's own exchange"),
    typeof key === "string" && [" ", code(key)],
    addresses(value[`${end}-uri`]),
  ];
}

/** @param {Parameter} shovel */
function deleteShovel(shovel) {
  const fromQueue = kindOfEnd(shovel.value, "src") === "queue";
  const backlog = fromQueue ? "What it has not moved stays in its source queue." : buffersAreKept;
  deleteParameter(shovel, "shovel", `It stops. ${backlog}`);
}

/** @type {import("../components/table.js").Column<Parameter>[]} */
const definitionColumns = [
  { label: "Name", sort: "name", cell: (s) => s.name },
  vhostColumn,
  { label: "From", cell: (s) => describeEnd(s.value, "src") },
  { label: "To", cell: (s) => describeEnd(s.value, "dest") },
  {
    label: "",
    cell: (s) => [
      button("Edit", () => shovelDialog(s), "quiet"),
      button("Delete", () => deleteShovel(s), "quiet danger"),
    ],
  },
];

/** @type {import("../components/table.js").Column<Shovel>[]} */
const statusColumns = [
  { label: "Name", cell: (s) => s.name },
  vhostColumn,
  ...flowColumns,
  { label: "", cell: (s) => may("monitoring") && restartButton(path`shovels/vhost/${s.vhost}/${s.name}/restart`) },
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
  pageHeader("Shovels", { actions: may("policymaker") && button("New shovel", () => shovelDialog(), "primary") }),
  statusCard(signal),
  leftBuffers(signal, "shovel"),
  may("policymaker") &&
    listCard(signal, "Settings", {
      noun: "shovel",
      route: () => "parameters/shovel",
      columns: definitionColumns,
      key: nameKey,
      empty: "Create one with New shovel.",
    }),
];
