// Permissions, for the pages of both users and virtual hosts.

import { path, put, remove } from "../lib/api.js";
import { href } from "../lib/router.js";
import { nameField, vhostField } from "./choices.js";
import { confirmDialog, formDialog } from "./dialog.js";
import { field, input, sideBySide } from "./form.js";
import { button } from "./layout.js";
import { link } from "./links.js";
import { listCard } from "./list.js";
import { code, muted } from "./values.js";

/** @typedef {{user: string} | {vhost: string}} Owner */

/** @param {Partial<Permission>} known @param {boolean} topic */
function permissionDialog(known, topic) {
  const user = nameField("User", () => ["users", ""], { required: true, value: known.user });
  const vhost = vhostField(known.vhost);
  const exchange = nameField("Exchange", () => ["exchanges", vhost.control.value], {
    required: true,
    value: known.exchange,
  });
  const configure = input({ value: known.configure ?? ".*" });
  const write = input({ value: known.write ?? ".*" });
  const read = input({ value: known.read ?? ".*" });
  formDialog({
    title: topic ? "Topic permission" : "Permission",
    action: "Save",
    fields: [
      sideBySide(user.element, vhost.element),
      topic
        ? exchange.element
        : field("Configure", configure, "Names that the user may declare and delete. Each is a regular expression."),
      field(
        "Write",
        write,
        topic ? "Routing keys that the user may publish with." : "Exchanges to publish to, and queues to bind.",
      ),
      field(
        "Read",
        read,
        topic ? "Routing keys that the user may bind with." : "Queues to consume from, and exchanges to bind to.",
      ),
    ],
    async submit() {
      const scope = topic ? { exchange: exchange.control.value } : { configure: configure.value };
      const route = (topic ? "topic-" : "") + path`permissions/${vhost.control.value}/${user.control.value}`;
      await put(route, { ...scope, write: write.value, read: read.value });
      return "Permission saved.";
    },
  });
}

/** @param {Permission} permission @param {boolean} topic */
function revoke({ user, vhost }, topic) {
  confirmDialog({
    title: topic ? "Clear topic permissions?" : "Revoke this permission?",
    consequence: topic
      ? `All topic permissions of “${user}” in “${vhost}” go, for every exchange, so any routing key is allowed again.`
      : `“${user}” will have no access to “${vhost}”.`,
    action: topic ? "Clear" : "Revoke",
    submit: () =>
      remove((topic ? "topic-" : "") + path`permissions/${vhost}/${user}`).then(() => "Permission removed."),
  });
}

/** @param {string | undefined} pattern */
const shown = (pattern) => (pattern ? code(pattern) : muted("nothing"));

/** @param {AbortSignal} signal @param {Owner} owner @param {boolean} topic */
function permissionCard(signal, owner, topic) {
  const base = "user" in owner ? path`users/${owner.user}` : path`vhosts/${owner.vhost}`;
  /** @type {import("./table.js").Column<Permission>[]} */
  const columns = [
    "user" in owner
      ? { label: "Virtual host", cell: (p) => link(href(["vhosts", p.vhost]), p.vhost) }
      : { label: "User", cell: (p) => link(href(["users", p.user]), p.user) },
    topic ? { label: "Exchange", cell: (p) => p.exchange } : { label: "Configure", cell: (p) => shown(p.configure) },
    { label: "Write", cell: (p) => shown(p.write) },
    { label: "Read", cell: (p) => shown(p.read) },
    {
      label: "",
      cell: (p) => [
        button("Edit", () => permissionDialog(p, topic), "quiet"),
        button(topic ? "Clear" : "Revoke", () => revoke(p, topic), "quiet danger"),
      ],
    },
  ];
  return listCard(signal, topic ? "Topic permissions" : "Permissions", {
    noun: topic ? "topic permission" : "permission",
    route: () => `${base}/${topic ? "topic-" : ""}permissions`,
    columns,
    key: (p) => JSON.stringify([p.user, p.vhost, p.exchange]),
    empty: topic
      ? "Any routing key is allowed. Add one to restrict the keys on a topic exchange."
      : "A user needs a permission to connect to a virtual host.",
    actions: button(topic ? "Restrict keys" : "Grant permission", () => permissionDialog(owner, topic)),
  });
}

/** @param {AbortSignal} signal @param {Owner} owner */
export const permissionCards = (signal, owner) => [
  permissionCard(signal, owner, false),
  permissionCard(signal, owner, true),
];
