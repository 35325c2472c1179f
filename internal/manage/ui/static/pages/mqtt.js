import { confirmDialog, formDialog, openAfter, openDialog } from "../components/dialog.js";
import { field, input } from "../components/form.js";
import { button, pageHeader, row } from "../components/layout.js";
import { connectionLink } from "../components/links.js";
import { nameKey, searchableList, vhostColumn } from "../components/list.js";
import { table } from "../components/table.js";
import { badge, badges, bytes, code, count, muted } from "../components/values.js";
import { get, inVHost, path, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime, plural, shorten, visibleName } from "../lib/format.js";
import { may } from "../lib/session.js";

/** @param {MQTTSession} session */
const sessionRoute = ({ vhost, name }) => path`mqtt/sessions/${vhost}/${name}`;

/** @type {import("../components/table.js").Column<MQTTSubscription>[]} */
const subscriptionColumns = [
  { label: "Filter", cell: (s) => code(s.filter) },
  { label: "QoS", numeric: true, cell: (s) => String(s.qos) },
  {
    label: "Options",
    cell: (s) => badges(s.no_local && badge("no local"), s.retain_as_published && badge("retain as published")),
  },
];

/** @param {MQTTSession} session */
const showSubscriptions = (session) =>
  openAfter(get(sessionRoute(session)), (/** @type {{filters: MQTTSubscription[]}} */ { filters }) =>
    openDialog(`Subscriptions of ${session.name}`, (close) => [
      table(subscriptionColumns, filters, { key: (s) => s.filter }),
      row(button("Close", close)),
    ]),
  );

/** @param {MQTTSession} session */
const clearSession = (session) =>
  confirmDialog({
    title: `Clear the session of ${session.name}?`,
    consequence: "The client is disconnected, its will is published, and its subscriptions and messages are dropped.",
    action: "Clear session",
    async submit() {
      await remove(sessionRoute(session));
      return "Session cleared.";
    },
  });

/** @type {import("../components/table.js").Column<MQTTSession>[]} */
const sessionColumns = [
  { label: "Client id", sort: "name", cell: (s) => visibleName(s.name) },
  { label: "User", sort: "user", cell: (s) => s.user },
  vhostColumn,
  {
    label: "Connection",
    sort: "connected",
    cell: (s) => (s.connection ? connectionLink(s.connection) : muted(`away, ends ${dateTime(s.ends_at ?? 0)}`)),
  },
  {
    label: "Subscriptions",
    sort: "subscriptions",
    cell: (s) =>
      s.subscriptions ? button(plural(s.subscriptions, "filter"), () => showSubscriptions(s), "quiet") : count(0),
  },
  { label: "Ready", sort: "messages_ready", numeric: true, cell: (s) => count(s.messages_ready) },
  { label: "In flight", sort: "messages_in_flight", numeric: true, cell: (s) => count(s.messages_in_flight) },
  { label: "Actions", cell: (s) => button("Clear", () => clearSession(s), "quiet") },
];

/** @param {AbortSignal} signal */
export const mqttSessionsPage = (signal) => [
  pageHeader("MQTT sessions"),
  searchableList(signal, {
    noun: "session",
    route: (vhost) => inVHost("mqtt/sessions", vhost),
    byVHost: true,
    columns: sessionColumns,
    key: nameKey,
    empty: "They appear when an MQTT client connects. Without the monitoring tag, you see only your own.",
  }),
];

/** @param {RetainedMessage} message */
function clearRetained({ vhost, name }) {
  const filter = input({ value: name, required: true });
  formDialog({
    title: "Clear retained messages?",
    danger: true,
    action: "Clear retained",
    fields: [
      h("p", {}, "New subscribers will no longer get them."),
      field("Topic or filter", filter, "With + or #, every message that matches is cleared."),
    ],
    async submit() {
      /** @type {{cleared: number}} */
      const { cleared } = await remove(path`mqtt/retained/${vhost}?filter=${filter.value}`);
      return `Cleared ${plural(cleared, "retained message")}.`;
    },
  });
}

/** @type {import("../components/table.js").Column<RetainedMessage>[]} */
const retainedColumns = [
  { label: "Topic", sort: "name", cell: (m) => code(shorten(m.name, 200)) },
  vhostColumn,
  { label: "QoS", sort: "qos", numeric: true, cell: (m) => String(m.qos) },
  { label: "Size", sort: "payload_bytes", numeric: true, cell: (m) => bytes(m.payload_bytes) },
  { label: "Stored", sort: "stored_at", cell: (m) => dateTime(m.stored_at) },
  { label: "Expires", sort: "expires_at", cell: (m) => (m.expires_at ? dateTime(m.expires_at) : muted("never")) },
  { label: "Actions", cell: (m) => may("administrator") && button("Clear", () => clearRetained(m), "quiet") },
];

/** @param {AbortSignal} signal */
export const retainedPage = (signal) => [
  pageHeader("Retained messages"),
  searchableList(signal, {
    noun: "retained message",
    route: (vhost) => inVHost("mqtt/retained", vhost),
    byVHost: true,
    columns: retainedColumns,
    key: nameKey,
    empty: "They appear when an MQTT client publishes with the retain flag.",
  }),
];
