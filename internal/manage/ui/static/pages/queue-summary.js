import { argumentsDialog } from "../components/arguments-dialog.js";
import { bindDialog, bindingKey, ruleColumns, sourceColumn } from "../components/bindings.js";
import { consumerColumns, consumerKey } from "../components/consumers.js";
import { deadEnd, deadLetterFields } from "../components/dead-letter-paths.js";
import { windowFact } from "../components/deduplication.js";
import { openAfter } from "../components/dialog.js";
import { dropsCard } from "../components/drops.js";
import { flow } from "../components/flow.js";
import { button, card, columns, facts, padded } from "../components/layout.js";
import { connectionLink, exchangeLink, policyLink } from "../components/links.js";
import { listCard } from "../components/list.js";
import { deadLetterExchange, queueRoute } from "../components/queues.js";
import { emptyState, notice, warningNotices } from "../components/states.js";
import { table } from "../components/table.js";
import { depthChart, rateChart } from "../components/traffic.js";
import { muted, pairs } from "../components/values.js";
import { get, path } from "../lib/api.js";
import { count } from "../lib/format.js";
import { Live } from "../lib/live.js";

const shownConsumers = 100;

/** @param {Queue} queue */
function settings(queue) {
  const deadLetters = deadLetterExchange(queue);
  const lifetime = [
    queue.durable ? "durable" : "transient",
    queue.exclusive && "exclusive",
    queue.auto_delete && "auto-delete",
  ];
  return padded(
    facts([
      ["Type", queue.type],
      ["Lifetime", lifetime.filter(Boolean).join(", ")],
      ["Owner", queue.owner_pid_details && connectionLink(queue.owner_pid_details.name)],
      ["Arguments", pairs(queue.arguments)],
      ["Declared at first", queue.former_arguments && (pairs(queue.former_arguments[0]) ?? "without arguments")],
      ["Policy", policyLink(queue.vhost, queue.policy)],
      ["Operator policy", queue.operator_policy],
      ["From policies", pairs(queue.effective_policy_definition)],
      windowFact(queue),
      ["Retries so far", queue.retried && count(queue.retried)],
      queue.type !== "stream" && [
        "Dead letters",
        deadLetters !== undefined ? ["go to ", exchangeLink(queue.vhost, deadLetters)] : "are dropped",
      ],
    ]),
  );
}

/** @param {Queue} queue */
function consumers({ consumer_details: all = [] }) {
  if (all.length === 0) return emptyState("No consumers", "Messages wait here until an application consumes them.");
  const { tag, channel, settings } = consumerColumns;
  return [
    table([tag, channel, ...settings], all.slice(0, shownConsumers), { key: consumerKey }),
    all.length > shownConsumers &&
      padded(muted(`The other ${count(all.length - shownConsumers)} are on the Consumers page.`)),
  ];
}

/** The broker takes any name for a dead-letter exchange. @param {AbortSignal} signal @param {string} route */
function deadEndWarning(signal, route) {
  const reason = new Live(signal, async (request) => {
    /** @type {Queue} */
    const queue = await get(route, { columns: `${deadLetterFields},messages_dlx` }, request);
    return queue.messages_dlx ? undefined : deadEnd(queue, request); // those that wait give their own reason
  });
  return reason.view((text) => text && notice("warn", text), { quiet: true });
}

/** @param {import("./queue.js").QueueContext} context */
export const queueSummary = ({ signal, vhost, name, queue }) => [
  deadEndWarning(signal, queueRoute({ vhost, name })),
  queue.view(warningNotices, { quiet: true }),
  columns(
    depthChart(queue, (q) => q),
    rateChart(queue),
  ),
  columns(
    card(
      "Settings",
      queue.view(settings),
      button("Change arguments", () => openAfter(get(queueRoute({ vhost, name })), argumentsDialog)),
    ),
    listCard(signal, "Bindings", {
      noun: "binding",
      route: () => path`queues/${vhost}/${name}/bindings`,
      columns: [sourceColumn, ...ruleColumns],
      key: bindingKey,
      empty: "Bind it to an exchange to receive messages.",
      actions: button("Bind", () => bindDialog({ vhost, destination: name })),
    }),
  ),
  card("Flow", queue.view(flow)),
  queue.view(dropsCard, { quiet: true }),
  card("Consumers", queue.view(consumers)),
];
