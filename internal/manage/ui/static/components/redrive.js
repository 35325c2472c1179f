// Starts a redrive, and shows how far it has come.

import { messageOf, path, post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dateTime, plural } from "../lib/format.js";
import { refreshAll } from "../lib/live.js";
import { nameField } from "./choices.js";
import { formDialog } from "./dialog.js";
import { button, card, padded, row } from "./layout.js";
import { queueLink } from "./links.js";
import { toast } from "./toast.js";
import { badge, muted } from "./values.js";

/** @param {Named} queue */
const route = ({ vhost, name }) => path`queues/${vhost}/${name}/redrive`;

/** @param {Named} queue @param {number[]} [numbers] of the chosen messages @param {() => void} [started] */
export function redriveDialog(queue, numbers, started) {
  const to = nameField("To queue", () => ["queues", queue.vhost], { placeholder: "the one that each died in" });
  const which = numbers ? plural(numbers.length, "chosen message") : "all its ready messages";
  formDialog({
    title: `Redrive ${queue.name}`,
    action: "Redrive",
    fields: [h("p", {}, `This moves ${which}, each atomically. One with no queue to go to stays here.`), to.element],
    async submit() {
      await post(route(queue), { to: to.control.value, messages: numbers });
      started?.();
      return "The redrive has begun.";
    },
  });
}

/** Accounts for every message that was not moved. @param {Redrive} redrive */
function leftBehind({ state, total, moved, skipped, skip_reason: reason = "There was no queue to go to." }) {
  const gone = state === "done" ? total - moved - skipped : 0;
  return [
    skipped > 0 && ` ${plural(skipped, "message")} stayed. ${reason}`,
    gone > 0 && ` ${plural(gone, "message")} had left or expired before the redrive got there.`,
  ];
}

/** @param {Queue} queue */
export function redriveCard(queue) {
  if (!queue.redrive) return null;
  const { state, to, total, moved, skipped, waiting_for, started_at, dead_letters } = queue.redrive;
  const running = state === "running";
  const stop = () => remove(route(queue)).then(refreshAll, (error) => toast(messageOf(error)));
  const progress = row(
    badge(state, running ? "blue" : state === "done" && skipped === 0 ? "good" : "warn"),
    running && h("progress", { max: total, value: moved + skipped, "aria-label": "Progress" }),
    h(
      "span",
      {},
      `Moved ${count(moved)} of ${dead_letters ? plural(total, "waiting dead letter") : count(total)} `,
      to ? ["to ", queueLink(queue.vhost, to)] : "back to where they died",
      ".",
      leftBehind(queue.redrive),
      waiting_for && [" Waiting for room in ", queueLink(queue.vhost, waiting_for), "."],
    ),
  );
  return card("Latest redrive", padded(progress), [muted(dateTime(started_at)), running && button("Stop", stop)]);
}
