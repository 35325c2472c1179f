// The messages that the broker has dropped, by reason.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "./layout.js";
import { table } from "./table.js";
import { badge, count, muted } from "./values.js";

/** The first four are also the reasons for which a message becomes a dead letter. @type {Map<string, string>} */
export const reasonMeanings = new Map([
  ["rejected", "a consumer refused it"],
  ["expired", "its time to live ran out"],
  ["maxlen", "the queue was full"],
  ["delivery_limit", "it was delivered too often"],
  ["cycle", "it was dead-lettered back to a queue that it had died in"],
  ["repeat", "deduplication had seen its key"],
  ["unroutable", "it reached no queue"],
  ["purged", "its queue was purged"],
  ["deleted", "what held it was deleted"],
  ["refused", "a full queue or delayed exchange turned it away"],
]);

/** The commonest first. @param {Dropping} object */
const reasons = ({ dropped = {} }) =>
  Object.entries(dropped)
    .filter(([, n]) => n > 0)
    .sort(([, a], [, b]) => b - a);

/** @param {Dropping} object */
function total(object) {
  const each = reasons(object);
  const title = each.map(([reason, n]) => `${reason}: ${format.count(n)}`).join(", ");
  return h("span", { title }, count(each.reduce((sum, [, n]) => sum + n, 0)));
}

/** @type {import("./table.js").Column<Dropping>} */
export const droppedColumn = { label: "Dropped", numeric: true, cell: total };

/** @type {import("./table.js").Column<[string, number]>[]} */
const columns = [
  { label: "Reason", cell: ([reason]) => [badge(reason, "warn"), " ", muted(reasonMeanings.get(reason))] },
  { label: "Messages", numeric: true, cell: ([, n]) => count(n) },
];

/** Nothing, until a message has been dropped. @param {Dropping} object */
export function dropsCard(object) {
  const each = reasons(object);
  return each.length > 0 && card("Dropped messages", table(columns, each, { key: ([reason]) => reason }));
}
