// One queue. A feature adds itself to `tabs` or `actions`.

import { confirmDialog } from "../components/dialog.js";
import { button, pageHeader, stats } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { publishDialog } from "../components/publish.js";
import { redriveCard, redriveDialog } from "../components/redrive.js";
import { bytes, count, rate } from "../components/values.js";
import { get, path, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href, navigate, query } from "../lib/router.js";
import { queueMessages } from "./queue-messages.js";
import { queueSummary } from "./queue-summary.js";

/** @typedef {{signal: AbortSignal, vhost: string, name: string, queue: Live<Queue>}} QueueContext */

/** @type {{id: string, label: string, render: (context: QueueContext) => Child}[]} */
const tabs = [
  { id: "", label: "Summary", render: queueSummary },
  { id: "messages", label: "Messages", render: queueMessages },
];

/** @type {{label: string, style?: string, notForStreams?: boolean, run: (queue: Queue) => void}[]} */
const actions = [
  { label: "Publish", run: ({ vhost, name }) => publishDialog(vhost, "", { key: name }) },
  { label: "Redrive", notForStreams: true, run: (queue) => redriveDialog(queue) },
  { label: "Purge", style: "danger", notForStreams: true, run: purge },
  { label: "Delete", style: "danger", run: deleteQueue },
];

/** @param {Queue} queue */
function purge({ vhost, name, messages_ready, messages_delayed }) {
  confirmDialog({
    title: `Purge ${name}?`,
    consequence: `All that is ready or waits for a retry, now ${plural(messages_ready + messages_delayed, "message")}, will be gone for good. Those that consumers hold stay.`,
    action: "Purge",
    submit: () => remove(path`queues/${vhost}/${name}/contents`).then(() => `Purged “${name}”.`),
  });
}

/** @param {Queue} queue */
function deleteQueue({ vhost, name, messages, consumers }) {
  confirmDialog({
    title: `Delete ${name}?`,
    consequence: `It has ${plural(messages, "message")} and ${plural(consumers, "consumer")}. Its messages and bindings will be gone for good.`,
    action: "Delete",
    retype: messages > 0 ? name : undefined,
    async submit() {
      // A queue that was shown as empty must not take new messages with it.
      await remove(path`queues/${vhost}/${name}` + (messages > 0 ? "" : "?if-empty=true"));
      navigate(href(["queues"]));
      return `Deleted “${name}”.`;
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
  const queue = new Live(signal, (request) => get(path`queues/${vhost}/${name}`, {}, request));
  const chosen = tabs.find(({ id }) => id === query("tab")) ?? tabs[0];
  const tabLinks = tabs.map((tab) =>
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
    queue.whenLoaded(() => [
      queue.view(figures),
      queue.view(redriveCard),
      h("nav", { class: "tabs", "aria-label": "Queue" }, tabLinks),
      chosen?.render({ signal, vhost, name, queue }),
    ]),
  ];
}
