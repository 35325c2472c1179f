import { channelMode } from "../components/channels.js";
import { consumerColumns, consumerKey } from "../components/consumers.js";
import { card, columns, facts, padded, pageHeader } from "../components/layout.js";
import { breadcrumb, connectionLink } from "../components/links.js";
import { emptyState } from "../components/states.js";
import { table } from "../components/table.js";
import { rateChart } from "../components/traffic.js";
import { count, stateBadge } from "../components/values.js";
import { get, path } from "../lib/api.js";
import { Live } from "../lib/live.js";

/** @param {Channel} c */
const details = (c) =>
  padded(
    facts([
      ["State", stateBadge(c.state)],
      ["Connection", connectionLink(c.connection_details.name)],
      ["User", c.user],
      ["Virtual host", c.vhost],
      (c.confirm || c.transactional) && ["Mode", channelMode(c)],
      ["Prefetch", c.prefetch_count || "unlimited"],
      ["Unacked", count(c.messages_unacknowledged)],
      c.transactional && ["Uncommitted", count(c.messages_uncommitted)],
    ]),
  );

/** @param {Channel} channel */
function consumers({ consumer_details: all = [] }) {
  if (all.length === 0) return emptyState("No consumers", "This channel consumes from no queue.");
  const { tag, queue, settings } = consumerColumns;
  return table([tag, queue, ...settings], all, { key: consumerKey });
}

/** @param {AbortSignal} signal @param {string} name */
export function channelPage(signal, name) {
  /** @type {Live<Channel>} */
  const channel = new Live(signal, (request) => get(path`channels/${name}`, {}, request));
  return [
    pageHeader(name, { above: breadcrumb("Channels", "channels") }),
    channel.whenLoaded(() => [
      columns(rateChart(channel), card("Details", channel.view(details))),
      card("Consumers", channel.view(consumers)),
    ]),
  ];
}
