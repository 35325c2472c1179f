// Permissions, for the pages of both users and virtual hosts.

import { path, remove } from "../lib/api.js";
import { confirmDialog } from "./dialog.js";
import { button } from "./layout.js";
import { userLink, vhostLink } from "./links.js";
import { listCard } from "./list.js";
import { permissionDialog } from "./permission-dialog.js";
import { code, muted } from "./values.js";

/** @typedef {{user: string} | {vhost: string}} Owner */

/** @param {Permission} permission */
function revoke({ user, vhost }) {
  confirmDialog({
    title: "Revoke this permission?",
    consequence: `“${user}” will have no access to “${vhost}”, and their connections to it are closed.`,
    action: "Revoke",
    submit: () => remove(path`permissions/${vhost}/${user}`).then(() => "Permission removed."),
  });
}

/** @param {Permission} permission */
function clearTopic({ user, vhost, exchange = "" }) {
  // A path cannot name the default exchange, so that one goes only with all the others.
  const where = exchange ? `on “${exchange}”` : "on every exchange";
  confirmDialog({
    title: "Clear this topic permission?",
    consequence: `“${user}” may then use any routing key ${where} in “${vhost}”.`,
    action: "Clear",
    submit: () => remove(path`topic-permissions/${vhost}/${user}/${exchange}`).then(() => "Permission removed."),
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
      ? { label: "Virtual host", cell: (p) => vhostLink(p.vhost) }
      : { label: "User", cell: (p) => userLink(p.user) },
    topic ? { label: "Exchange", cell: (p) => p.exchange } : { label: "Configure", cell: (p) => shown(p.configure) },
    { label: "Write", cell: (p) => shown(p.write) },
    { label: "Read", cell: (p) => shown(p.read) },
    {
      label: "",
      cell: (p) => [
        button("Edit", () => permissionDialog(p, topic), "quiet"),
        button(topic ? "Clear" : "Revoke", () => (topic ? clearTopic : revoke)(p), "quiet danger"),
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
