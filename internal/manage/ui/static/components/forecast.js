// Shows what a policy or a change of arguments would do, before it is saved.

import { post } from "../lib/api.js";
import { debounce } from "../lib/debounce.js";
import { h, patch } from "../lib/dom.js";
import { duration, plural, visibleName } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { notice } from "./states.js";
import { table } from "./table.js";
import { badge, badges, count, muted } from "./values.js";

const shownQueues = 8;

/** @type {import("./table.js").Column<QueueForecast>[]} */
const columns = [
  { label: "Queue", cell: (q) => visibleName(q.name) },
  {
    label: "Effect",
    cell: (q) =>
      badges(
        q.dropped > 0 && badge(`drops ${plural(q.dropped, "message")}`, "bad"),
        q.dead_lettered > 0 && badge(`dead-letters ${plural(q.dead_lettered, "message")}`, "warn"),
        q.refuses_publishes && badge("full: refuses publishes", "warn"),
        q.expires_after > 0 && badge(`deleted if unused for ${duration(q.expires_after)}`, "bad"),
        q.policy_before !== q.policy_after && q.policy_before !== "" && badge(`loses the policy ${q.policy_before}`),
      ),
  },
  { label: "Messages", numeric: true, cell: (q) => count(q.messages) },
];

/** The messages that the change would take out of their queues. @param {Forecast} f */
const atStake = (f) =>
  f.dropped + f.dead_lettered + f.queues.reduce((sum, q) => sum + (q.expires_after > 0 ? q.messages : 0), 0);

/** @param {Forecast} f */
export const forecastView = (f) => [
  notice(
    atStake(f) > 0 ? "warn" : "muted",
    `Dry run: this changes ${plural(f.queue_count, "queue")}, and drops ${plural(f.dropped, "message")} at once.`,
    f.dead_lettered > 0 && ` It dead-letters ${plural(f.dead_lettered, "message")}.`,
  ),
  f.queues.length > 0 && table(columns, f.queues.slice(0, shownQueues)),
  f.queue_count > shownQueues && muted(`These are the ${shownQueues} that lose most.`),
];

/**
 * Puts a dry run below a form's fields, and repeats it as they are edited.
 * @param {Child} fields
 * @param {() => [route: string, change: unknown]} draft may throw while the form is incomplete
 */
export function withForecast(fields, draft) {
  const outcome = h("div", { class: "stack tight" });
  let latest = 0;
  /** The change whose cost has been warned of. */
  let warnedOf = "";

  /** @param {string} route @param {unknown} change @returns {Promise<Forecast>} */
  async function show(route, change) {
    const turn = ++latest;
    const forecast = await post(`${route}/dry-run`, change);
    if (turn === latest) patch(outcome, forecastView(forecast));
    return forecast;
  }

  // What is wrong with a draft is reported when it is saved.
  const preview = debounce(async () => {
    try {
      await show(...draft());
    } catch {
      patch(outcome, null);
    }
  });

  /** Throws the first time that a change would cost messages. @param {string} route @param {unknown} change */
  async function check(route, change) {
    const messages = atStake(await show(route, change));
    if (messages > 0 && warnedOf !== route + stringify(change)) {
      warnedOf = route + stringify(change);
      throw new Error(`This takes ${plural(messages, "message")} out of their queues. Save again to go ahead.`);
    }
  }

  const edited = h("div", { class: "stack", oninput: preview.schedule, onchange: preview.schedule }, fields);
  return { fields: [edited, outcome], check };
}
