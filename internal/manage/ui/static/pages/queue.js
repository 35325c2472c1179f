// One queue. A feature adds itself to `tabs` or `actions`.

import { deadLetterSourcesWarning } from "../components/dead-letter-paths.js";
import { waitingNotice } from "../components/dead-letters.js";
import { destroyDialog } from "../components/destroy.js";
import { button, pageHeader, stats } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { publishDialog } from "../components/publish.js";
import { heldFields, messagesHeld, queueRoute } from "../components/queues.js";
import { redriveCard, redriveDialog } from "../components/redrive.js";
import { bytes, count, rate } from "../components/values.js";
import { get, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href, navigate, query } from "../lib/router.js";
import { readyMessages, waitingDeadLetters } from "./queue-messages.js";
import { queueSummary } from "./queue-summary.js";

/** @typedef {{signal: AbortSignal, vhost: string, name: string, queue: Live<Queue>}} QueueContext */

/** @type {{id: string, label: string, notForStreams?: boolean, render: (context: QueueContext) => Child}[]} */
const tabs = [
  { id: "", label: "Summary", render: queueSummary },
  { id: "messages", label: "Messages", render: readyMessages },
  { id: "dead-letters", label: "Dead letters", notForStreams: true, render: waitingDeadLetters },
];

/** @type {{label: string, style?: string, notForStreams?: boolean, run: (queue: Queue) => void}[]} */
const actions = [
  { label: "Publish", run: ({ vhost, name }) => publishDialog(vhost, "", { key: name }) },
  { label: "Redrive", notForStreams: true, run: (queue) => redriveDialog(queue) },
  { label: "Purge", style: "danger", notForStreams: true, run: purge },
  { label: "Delete", style: "danger", run: deleteQueue },
];

/** @param {Named} queue */
function purge(queue) {
  void destroyDialog({
    title: `Purge ${queue.name}?`,
    action: "Purge",
    async survey() {
      /** @type {Queue} */
      const now = await get(queueRoute(queue), { columns: heldFields });
      const messages = now.messages_ready + now.messages_delayed;
      const lost = `All that is ready or waits for a retry, now ${plural(messages, "message")}, will be gone for good.`;
      return { messages, consequence: `${lost} Those that consumers hold stay, and so do waiting dead letters.` };
    },
    async submit() {
      const { purged } = await remove(`${queueRoute(queue)}/contents?report=true`);
      return `Purged ${plural(purged, "message")} from “${queue.name}”.`;
    },
  });
}

/** @param {Named} queue */
function deleteQueue(queue) {
  const warning = deadLetterSourcesWarning(queue, "queue");
  void destroyDialog({
    title: `Delete ${queue.name}?`,
    action: "Delete",
    name: queue.name,
    async survey() {
      /** @type {Queue} */
      const now = await get(queueRoute(queue), { columns: `${heldFields},consumers` });
      const messages = messagesHeld(now);
      const among = now.messages_dlx ? ` (${plural(now.messages_dlx, "waiting dead letter")} among them)` : "";
      const has = `It has ${plural(messages, "message")}${among} and ${plural(now.consumers, "consumer")}.`;
      return {
        messages,
        consequence: `${has} Its messages and bindings will be gone for good.`,
        warning: await warning,
      };
    },
    async submit(messages) {
      // A queue that was shown as empty must not take new messages with it.
      await remove(queueRoute(queue) + (messages > 0 ? "" : "?if-empty=true"));
      navigate(href(["queues"]));
      return `Deleted “${queue.name}”.`;
    },
  });
}

/** @param {Queue} queue */
function contents(queue) {
  /** @type {[string, number | undefined][]} */
  const list =
    queue.type === "stream"
      ? [
          ["Messages", queue.messages],
          ["First offset", queue.first_offset],
          ["Next offset", queue.next_offset],
        ]
      : [
          ["Ready", queue.messages_ready],
          ["Unacked", queue.messages_unacknowledged],
          ["Retrying", queue.messages_delayed],
          ["Dead letters", queue.messages_dlx],
        ];
  return list.map(([label, n]) => /** @type {[string, Child]} */ ([label, count(n)]));
}

/** @param {Queue} queue */
const figures = (queue) =>
  stats([
    ...contents(queue),
    ["Size", bytes(queue.message_bytes)],
    ["Consumers", count(queue.consumers)],
    ["In", rate(queue, "publish")],
    ["Out", rate(queue, "deliver_get")],
  ]);

/** @param {AbortSignal} signal @param {string} vhost @param {string} name */
export function queuePage(signal, vhost, name) {
  /** @type {Live<Queue>} */
  const queue = new Live(signal, (request) => get(queueRoute({ vhost, name }), {}, request));
  const chosen = tabs.find(({ id }) => id === query("tab")) ?? tabs[0];
  /** @param {Queue} queue */
  const tabLinks = ({ type }) =>
    tabs
      .filter((tab) => !(tab.notForStreams && type === "stream"))
      .map((tab) =>
        h(
          "a",
          { href: href(["queues", vhost, name], { tab: tab.id }), "aria-current": tab === chosen && "page" },
          tab.label,
        ),
      );
  const buttons = queue.view(
    (latest) =>
      actions.map(
        ({ label, style, notForStreams, run }) =>
          !(notForStreams && latest.type === "stream") && button(label, () => run(latest), style),
      ),
    { quiet: true },
  );
  return [
    pageHeader(name, { above: breadcrumb("Queues", "queues", vhost), actions: buttons }),
    queue.whenLoaded((first) => [
      queue.view(waitingNotice),
      queue.view(figures),
      queue.view(redriveCard),
      h("nav", { class: "tabs", "aria-label": "Queue" }, tabLinks(first)),
      chosen?.render({ signal, vhost, name, queue }),
    ]),
  ];
}
