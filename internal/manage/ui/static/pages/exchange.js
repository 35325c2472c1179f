import { bindDialog, bindingKey, destinationColumn, ruleColumns, sourceColumn } from "../components/bindings.js";
import { deadLetterSourcesWarning } from "../components/dead-letter-paths.js";
import { windowFact } from "../components/deduplication.js";
import { destroyDialog } from "../components/destroy.js";
import { dropsCard } from "../components/drops.js";
import { button, card, columns, facts, linkButton, padded, pageHeader } from "../components/layout.js";
import { breadcrumb, exchangeLink, exchangeSegment, policyLink } from "../components/links.js";
import { listCard } from "../components/list.js";
import { publishDialog } from "../components/publish.js";
import { warningNotices } from "../components/states.js";
import { rateChart } from "../components/traffic.js";
import { unroutableCard } from "../components/unroutable.js";
import { count, pairs } from "../components/values.js";
import { get, path, remove } from "../lib/api.js";
import { bytes, exchangeName, plural } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href, navigate } from "../lib/router.js";

/** @type {import("../components/traffic.js").RateSeries[]} */
const series = [
  { label: "In", tone: "accent", counter: "publish_in" },
  { label: "Out", tone: "blue", counter: "publish_out" },
];

/** @param {Named} exchange */
function deleteExchange({ vhost, name }) {
  const warning = deadLetterSourcesWarning({ vhost, name }, "exchange");
  void destroyDialog({
    title: `Delete ${name}?`,
    action: "Delete",
    name,
    async survey() {
      const { messages_delayed: messages = 0 } = await get(path`exchanges/${vhost}/${name}`);
      const lost =
        messages > 0 ? `The ${plural(messages, "delayed message")} that it holds will be gone for good. ` : "";
      const consequence = `${lost}Its bindings go with it, and publishing to it will fail. Queues keep their messages.`;
      return { messages, consequence, warning: await warning };
    },
    async submit() {
      await remove(path`exchanges/${vhost}/${name}`);
      navigate(href(["exchanges"]));
      return `Deleted “${name}”.`;
    },
  });
}

/** @param {Exchange} x */
const actions = (x) => [
  !x.internal && button("Publish", () => publishDialog(x.vhost, x.name)),
  linkButton("Explain", href(["topology"], { vhost: x.vhost, exchange: exchangeSegment(x.name) })),
  x.name !== "" && !x.name.startsWith("amq.") && button("Delete", () => deleteExchange(x), "danger"),
];

/** @param {Exchange} x */
const settings = (x) =>
  padded(
    facts([
      ["Type", x.type],
      ["Lifetime", (x.durable ? "durable" : "transient") + (x.auto_delete ? ", auto-delete" : "")],
      x.internal && ["Internal", "only other exchanges can route to it"],
      x.name === "" && ["Routing", "to the queue that the routing key names"],
      ["Arguments", pairs(x.arguments)],
      x.alternate_exchange !== undefined && ["Alternate", exchangeLink(x.vhost, x.alternate_exchange)],
      ["Policy", policyLink(x.vhost, x.policy)],
      x.messages_delayed !== undefined && [
        "Holding",
        `${plural(x.messages_delayed, "delayed message")}, ${bytes(x.message_bytes_delayed ?? 0)}`,
      ],
      windowFact(x),
      ["Messages in", count(x.message_stats?.publish_in)],
      ["Messages out", count(x.message_stats?.publish_out)],
    ]),
  );

/** @param {AbortSignal} signal @param {string} vhost @param {string} name */
const bindings = (signal, vhost, name) => [
  listCard(signal, "Routes to", {
    noun: "binding",
    route: () => path`exchanges/${vhost}/${name}/bindings/source`,
    columns: [destinationColumn, ...ruleColumns],
    key: bindingKey,
    empty: "Bind a queue, so that what is published here has somewhere to go.",
    actions: button("Bind", () => bindDialog({ vhost, source: name })),
  }),
  listCard(signal, "Receives from", {
    noun: "binding",
    route: () => path`exchanges/${vhost}/${name}/bindings/destination`,
    columns: [sourceColumn, ...ruleColumns],
    key: bindingKey,
    empty: "No other exchange routes to this one.",
  }),
];

/** @param {AbortSignal} signal @param {string} vhost @param {string} segment */
export function exchangePage(signal, vhost, segment) {
  const name = segment === exchangeSegment("") ? "" : segment;
  /** @type {Live<Exchange>} */
  const exchange = new Live(signal, (request) => get(path`exchanges/${vhost}/${segment}`, {}, request));
  return [
    pageHeader(exchangeName(name), {
      above: breadcrumb("Exchanges", "exchanges", vhost),
      actions: exchange.view(actions, { quiet: true }),
    }),
    exchange.whenLoaded(({ unroutable_samples: strays }) => [
      exchange.view(warningNotices, { quiet: true }),
      strays > 0 && unroutableCard(signal, vhost, name),
      columns(rateChart(exchange, series), card("Settings", exchange.view(settings))),
      exchange.view(dropsCard, { quiet: true }),
      name !== "" && bindings(signal, vhost, name),
      strays === 0 && unroutableCard(signal, vhost, name),
    ]),
  ];
}
