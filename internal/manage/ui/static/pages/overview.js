import { deadLettersHref } from "../components/dead-letters.js";
import { dropsCard } from "../components/drops.js";
import { alarmNotices, healthNotice, memberColumns } from "../components/health.js";
import { historyCharts, historyQuery, spanSelect } from "../components/history.js";
import { card, columns, pageHeader, stack, stats } from "../components/layout.js";
import { exchangeLink, link, queueLink } from "../components/links.js";
import { nameKey, vhostColumn } from "../components/list.js";
import { problemsCard } from "../components/problems.js";
import { emptyState } from "../components/states.js";
import { table } from "../components/table.js";
import { depthChart, rateChart } from "../components/traffic.js";
import { upgradeView } from "../components/upgrade.js";
import { badge, count, muted, rate } from "../components/values.js";
import { get } from "../lib/api.js";
import { visibleName } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href } from "../lib/router.js";
import { may } from "../lib/session.js";

const shownRows = 5;

/** @param {Overview} o */
const figures = (o) =>
  stats([
    ["Ready", count(o.queue_totals.messages_ready)],
    ["Unacked", count(o.queue_totals.messages_unacknowledged)],
    ["Published", rate(o, "publish")],
    ["Delivered", rate(o, "deliver_get")],
    ["Queues", link(href(["queues"]), count(o.object_totals.queues))],
    ["Connections", link(href(["connections"]), count(o.object_totals.connections))],
    ["Consumers", link(href(["consumers"]), count(o.object_totals.consumers))],
  ]);

/**
 * The few objects of a list that have the most of something, and more than none.
 * @template {string} Field
 * @param {AbortSignal} signal @param {string} list @param {Field} sort @param {string} fields
 */
const leaders = (signal, list, sort, fields) =>
  new Live(signal, async (request) => {
    const { items } = await get(
      list,
      { page: 1, page_size: shownRows, sort, sort_reverse: "true", columns: `name,vhost,${sort},${fields}` },
      request,
    );
    return items.filter((/** @type {Record<Field, number>} */ item) => item[sort] > 0);
  });

/** @type {import("../components/table.js").Column<Queue>[]} */
const backlogColumns = [
  { label: "Queue", cell: (q) => queueLink(q.vhost, q.name) },
  vhostColumn,
  {
    label: "Consumers",
    numeric: true,
    cell: (q) => (q.consumers || q.type === "stream" ? count(q.consumers) : badge("none", "warn")),
  },
  { label: "Ready", numeric: true, cell: (q) => count(q.messages_ready) },
];

/** @type {import("../components/table.js").Column<Exchange>[]} */
const unroutableColumns = [
  { label: "Exchange", cell: (x) => exchangeLink(x.vhost, x.name) },
  vhostColumn,
  { label: "Type", cell: (x) => x.type },
  { label: "Samples", numeric: true, cell: (x) => count(x.unroutable_samples) },
];

/** @type {import("../components/table.js").Column<Queue>[]} */
const waitingColumns = [
  { label: "Queue", cell: (q) => link(deadLettersHref(q), visibleName(q.name)) },
  vhostColumn,
  { label: "Why", cell: (q) => q.dead_letters_waiting_for },
  { label: "Waiting", numeric: true, cell: (q) => count(q.messages_dlx) },
];

/** Nothing, while none waits. @param {AbortSignal} signal */
function waitingDeadLetters(signal) {
  const all = () => link(href(["queues"], { sort: "messages_dlx", desc: 1 }), "All queues");
  return leaders(signal, "queues", "messages_dlx", "dead_letters_waiting_for").view(
    (queues) =>
      queues.length > 0 && card("Waiting dead letters", table(waitingColumns, queues, { key: nameKey }), all()),
    { quiet: true },
  );
}

/** @param {AbortSignal} signal */
function attention(signal) {
  const backlogs = leaders(signal, "queues", "messages_ready", "consumers,type").view((queues) =>
    queues.length > 0
      ? table(backlogColumns, queues, { key: nameKey })
      : emptyState("No backlog", "No queue has a message waiting."),
  );
  const unroutable = leaders(signal, "exchanges", "unroutable_samples", "type").view((exchanges) =>
    exchanges.length > 0
      ? table(unroutableColumns, exchanges, { key: nameKey })
      : emptyState("All routed", "An exchange appears here when a message published to it reaches no queue."),
  );
  const all = link(href(["queues"], { sort: "messages_ready", desc: 1 }), "All queues");
  return columns(card("Longest queues", backlogs, all), card("Unroutable publishes", unroutable));
}

/** @param {AbortSignal} signal */
export function overviewPage(signal) {
  const monitor = may("monitoring");
  /** @type {Live<Overview>} */
  const overview = new Live(signal, (request) => get("overview", monitor ? historyQuery() : {}, request));
  /** @type {Live<Member[]> | false} */
  const members = monitor && new Live(signal, (request) => get("nodes", {}, request));
  // Only monitors get the node's history.
  const charts = monitor ? historyCharts(overview) : [depthChart(overview, (o) => o.queue_totals), rateChart(overview)];
  const identity = overview.view((o) => muted(`${o.cluster_name} · through ${o.node} · Warren ${o.product_version}`), {
    quiet: true,
  });
  const { name, role, lag, disk, uptime } = memberColumns;
  return [
    pageHeader("Overview", { actions: [identity, monitor && spanSelect(() => overview.refresh())] }),
    members && members.view(healthNotice, { quiet: true }),
    upgradeView(signal),
    overview.view((o) => stack(alarmNotices(o), figures(o))),
    problemsCard(signal),
    waitingDeadLetters(signal),
    columns(charts),
    attention(signal),
    overview.view(dropsCard, { quiet: true }),
    members &&
      card(
        "Nodes",
        members.view((all) => table([name, role, lag, disk, uptime], all, { key: nameKey })),
      ),
  ];
}
