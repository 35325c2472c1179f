// Dead letters that wait in the queue they died in, until they have somewhere to go.

import { get, post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/router.js";
import { nameField } from "./choices.js";
import { destroyDialog } from "./destroy.js";
import { formDialog } from "./dialog.js";
import { link } from "./links.js";
import { queueRoute } from "./queues.js";
import { notice } from "./states.js";
import { badge, count } from "./values.js";

/** @param {Named} queue */
export const deadLettersRoute = (queue) => `${queueRoute(queue)}/dead-letters`;

/** @param {Named} queue */
export const deadLettersHref = ({ vhost, name }) => href(["queues", vhost, name], { tab: "dead-letters" });

/** For a list's cell. @param {Queue} queue */
export const waitingCount = (queue) =>
  queue.messages_dlx
    ? link(deadLettersHref(queue), badge(`${format.count(queue.messages_dlx)} waiting`, "warn"))
    : count(0);

/** Stands under a queue's name in a list. @param {Queue} queue */
export const waitingLine = (queue) =>
  queue.dead_letters_waiting_for && h("small", { class: "aside warn" }, queue.dead_letters_waiting_for);

/** @param {Queue} queue */
export function waitingNotice(queue) {
  const { messages_dlx: waiting, message_bytes_dlx: size = 0 } = queue;
  if (!waiting) return null;
  return notice(
    "warn",
    h(
      "strong",
      {},
      `${format.plural(waiting, "dead letter")} (${format.bytes(size)}) ${waiting === 1 ? "waits" : "wait"} here. `,
    ),
    `${queue.dead_letters_waiting_for} They go on by themselves once they can. `,
    link(deadLettersHref(queue), "Browse, redrive or purge them"),
  );
}

/** @param {Named} queue */
export function purgeDeadLetters(queue) {
  return destroyDialog({
    title: `Purge the dead letters of ${queue.name}?`,
    action: "Purge",
    async survey() {
      const { messages_dlx: messages = 0 } = await get(queueRoute(queue), { columns: "messages_dlx" });
      const waiting = format.plural(messages, "waiting dead letter");
      return { messages, consequence: `Its ${waiting} will be gone for good. Its other messages stay.` };
    },
    submit: () =>
      remove(deadLettersRoute(queue)).then(({ purged }) => `Purged ${format.plural(purged, "dead letter")}.`),
  });
}

/** @param {Named} queue */
export function redriveDeadLetters(queue) {
  const to = nameField("To queue", () => ["queues", queue.vhost], { placeholder: "this one" });
  formDialog({
    title: `Redrive the dead letters of ${queue.name}`,
    action: "Redrive",
    fields: [h("p", {}, "This makes them ready for consumers again, each atomically."), to.element],
    async submit() {
      await post(`${deadLettersRoute(queue)}/redrive`, { to: to.control.value || undefined });
      return "The redrive has begun.";
    },
  });
}
