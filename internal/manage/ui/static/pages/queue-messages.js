// Pages through a queue's ready messages, or its waiting dead letters. It holds still while they are read.

import { deadLettersRoute, purgeDeadLetters, redriveDeadLetters } from "../components/dead-letters.js";
import { input } from "../components/form.js";
import { button, card } from "../components/layout.js";
import { download, messageContent, messageLine } from "../components/message.js";
import { queueRoute } from "../components/queues.js";
import { redriveDialog } from "../components/redrive.js";
import { emptyState } from "../components/states.js";
import { pager } from "../components/table.js";
import { muted } from "../components/values.js";
import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock, count, plural } from "../lib/format.js";
import { Live, refreshAll } from "../lib/live.js";
import { query, setQuery } from "../lib/router.js";

const pageSize = 20;

/** @param {BrowsePage} page */
function unseen({ messages_unacknowledged: held, messages_delayed: retrying }) {
  const parts = [
    held > 0 && `${count(held)} that consumers hold`,
    retrying > 0 && `${count(retrying)} waiting for a retry`,
  ];
  return held + retrying > 0 ? ` Not shown: ${parts.filter(Boolean).join(", and ")}.` : "";
}

/**
 * @typedef {object} Kind which of a queue's messages are browsed
 * @property {string} title
 * @property {string} route
 * @property {(counts: Queue | BrowsePage) => number} total
 * @property {(page: BrowsePage) => string} unseen
 * @property {string} whenEmpty
 * @property {boolean} choosable whether some can be ticked for a redrive
 * @property {Child} [actions]
 */

/** @param {import("./queue.js").QueueContext} context */
export const readyMessages = (context) =>
  browser(context, {
    title: "Ready messages",
    route: `${queueRoute(context)}/messages`,
    total: (counts) => counts.messages_ready,
    unseen,
    whenEmpty: "Publish one, and it shows here.",
    choosable: true,
  });

/** @param {import("./queue.js").QueueContext} context */
export const waitingDeadLetters = (context) =>
  browser(context, {
    title: "Waiting dead letters",
    route: deadLettersRoute(context),
    total: (counts) => counts.messages_dlx ?? 0,
    unseen: () => "",
    whenEmpty: "A dead letter waits here while its exchange is missing, matches no binding, or leads to a full queue.",
    choosable: false,
    actions: context.queue.view(
      (queue) =>
        Boolean(queue.messages_dlx) && [
          button("Redrive them", () => redriveDeadLetters(queue)),
          button("Purge them", () => purgeDeadLetters(queue), "danger"),
        ],
      { quiet: true },
    ),
  });

/** @param {import("./queue.js").QueueContext} context @param {Kind} kind */
function browser({ signal, vhost, name, queue }, kind) {
  const { route } = kind;
  /** The numbers of the open messages. Only those are drawn in full. @type {Set<number>} */
  const opened = new Set();

  /** Those that are ticked, on any page. @type {Set<number>} */
  const chosen = new Set();

  /** @param {AbortSignal} request @returns {Promise<BrowsePage>} */
  async function load(request) {
    const offset = Math.max(0, parseInt(query("offset")) || 0);
    /** @type {BrowsePage} */
    const answer = await get(route, { offset, count: pageSize }, request);
    if (offset === 0 || answer.items.length > 0 || request.aborted) return answer;
    const lastPage = answer.first_offset + kind.total(answer) - pageSize; // the queue has shrunk
    setQuery({ offset: Math.max(0, Math.min(offset - 1, lastPage)) });
    return load(request);
  }
  const messages = new Live(signal, load, { repeat: false });

  const redrive = button("Redrive chosen", () => redriveDialog({ vhost, name }, [...chosen], forget), "primary");
  redrive.hidden = true;
  function forget() {
    chosen.clear();
    redrive.hidden = true;
    for (const box of view.querySelectorAll("input")) box.checked = false;
  }

  /** @param {number} number */
  function tickBox(number) {
    function onchange() {
      if (!chosen.delete(number)) chosen.add(number);
      redrive.hidden = chosen.size === 0;
    }
    return h("input", {
      type: "checkbox",
      checked: chosen.has(number),
      "aria-label": `Choose message ${number}`,
      onchange,
    });
  }

  /** @param {Message} message @param {number} offset @param {boolean} inStream */
  function line(message, offset, inStream) {
    const head = () =>
      messageLine(message, inStream ? offset : offset + 1, kind.choosable && !inStream && tickBox(message.number));
    const draw = () =>
      h(
        "div",
        { class: "stack" },
        messageContent(vhost, message, () => download(route, message, offset)),
      );
    /** @param {{currentTarget: HTMLDetailsElement}} event */
    function ontoggle({ currentTarget: details }) {
      if (details.open) opened.add(message.number);
      else opened.delete(message.number);
      patch(details, [head(), details.open && draw()]);
    }
    const open = opened.has(message.number);
    return h("details", { class: "message", "data-key": message.number, open, ontoggle }, head(), open && draw());
  }

  /** @param {number} offset */
  function show(offset) {
    setQuery({ offset: Math.max(0, offset) });
    void messages.refresh();
  }

  const view = messages.view((answer) => {
    const { items, offset, first_offset: first } = answer;
    const total = kind.total(answer);
    if (items.length === 0) return emptyState(`No ${kind.title.toLowerCase()}`, kind.whenEmpty + kind.unseen(answer));
    const inStream = answer.type === "stream";
    const from = inStream ? offset : offset + 1;
    const range = `${inStream ? "Offsets " : ""}${count(from)}–${count(from + items.length - 1)} of ${plural(total, "message")}.`;
    const page = Math.ceil((offset - first) / pageSize) + 1;
    const pages = page - 1 + Math.ceil((first + total - offset) / pageSize);
    return [
      items.map((message, i) => line(message, offset + i, inStream)),
      pager(range + kind.unseen(answer), page, pages, (to) => show(offset + (to - page) * pageSize)),
    ];
  });

  const jump = input({
    type: "number",
    min: 0,
    placeholder: "Go to offset",
    "aria-label": "Go to offset",
    hidden: true,
  });
  jump.onchange = () => show(jump.valueAsNumber || 0);

  // The list holds still, so it says how old it is. An empty one has nothing to hold still for.
  const age = muted("");
  let shownTotal = 0;
  messages.watch((answer) => {
    jump.hidden = answer.type !== "stream";
    shownTotal = kind.total(answer);
    age.textContent = `As of ${clock(Date.now())}. Looking changes nothing.`;
    patch(changed, null);
  });
  const changed = h("span", { class: "warn", role: "status" });
  queue.watch((latest) => {
    const total = kind.total(latest);
    if (total !== shownTotal && (shownTotal === 0 || total === 0)) void messages.refresh();
    else patch(changed, total !== shownTotal && `By now it has ${count(total)}.`);
  });
  const refresh = button("Refresh", refreshAll);
  return card(kind.title, view, [age, changed, jump, redrive, kind.actions, refresh]);
}
