import { channelColumns, channelNameColumn } from "../components/channels.js";
import { formDialog } from "../components/dialog.js";
import { field, input } from "../components/form.js";
import { button, card, columns, facts, padded, pageHeader } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { listCard, nameKey } from "../components/list.js";
import { code, pairs, stateBadge } from "../components/values.js";
import { get, path, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, dateTime } from "../lib/format.js";
import { literals } from "../lib/json.js";
import { Live } from "../lib/live.js";
import { href, navigate } from "../lib/router.js";
import { may, session } from "../lib/session.js";

/** @param {string} name */
function closeConnection(name) {
  const reason = input({ value: "Closed from the web UI", pattern: "[ -~]*", title: "Plain ASCII text" });
  formDialog({
    title: "Close this connection?",
    danger: true,
    action: "Close connection",
    fields: [
      h(
        "p",
        {},
        "Its unacked messages are requeued. Its exclusive queues are deleted with their messages, and so is an auto-delete queue that has no other consumer.",
      ),
      field("Reason", reason, "The client is told this."),
    ],
    async submit() {
      await remove(path`connections/${name}`, { "X-Reason": reason.value });
      navigate(href(["connections"]));
      return "Connection closed.";
    },
  });
}

/** @param {Connection} c */
const details = (c) =>
  padded(
    facts([
      ["State", stateBadge(c.state)],
      ["User", c.user],
      ["Login", c.auth_mechanism],
      ["Virtual host", c.vhost],
      ["Node", c.node],
      ["Protocol", c.protocol + (c.ssl ? " over TLS" : "")],
      c.container_id !== undefined && ["Container", c.container_id],
      ["Connected", dateTime(c.connected_at)],
      ["Heartbeat", c.timeout ? `${c.timeout} s` : "off"],
      ["Largest frame", c.frame_max ? bytes(c.frame_max) : undefined],
    ]),
  );

/** @param {Connection} connection */
function client({ client_properties: properties }) {
  /** @param {unknown} value @param {string} literal */
  function shown(value, literal) {
    if (typeof value === "string") return value;
    return literal.startsWith("{") ? pairs(/** @type {Table} */ (value)) : code(literal);
  }
  return padded(facts(literals(properties).map(([name, literal]) => [name, shown(properties[name], literal)])));
}

/** @param {AbortSignal} signal @param {string} name */
export function connectionPage(signal, name) {
  /** @type {Live<Connection>} */
  const connection = new Live(signal, (request) => get(path`connections/${name}`, {}, request));
  const actions = connection.view(
    ({ user }) =>
      (may("administrator") || user === session.name) &&
      button("Close connection", () => closeConnection(name), "danger"),
    { quiet: true },
  );
  return [
    pageHeader(name, { above: breadcrumb("Connections", "connections"), actions }),
    connection.whenLoaded(() => [
      columns(card("Details", connection.view(details)), card("Client", connection.view(client))),
      listCard(signal, "Channels", {
        noun: "channel",
        route: () => path`connections/${name}/channels`,
        columns: [channelNameColumn, ...channelColumns],
        key: nameKey,
        empty: "The client must open a channel to publish or consume.",
      }),
    ]),
  ];
}
