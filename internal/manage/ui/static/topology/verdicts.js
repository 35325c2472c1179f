// The explainer's answer in words.

import { card } from "../components/layout.js";
import { exchangeLink, queueLink } from "../components/links.js";
import { notice } from "../components/states.js";
import { table } from "../components/table.js";
import { badge, code, muted, pairs } from "../components/values.js";
import { count, plural } from "../lib/format.js";

const namedQueues = 10;
const rowsPerExchange = 50;

/** @typedef {{step: Step, result: Child, to?: Child, rule?: Child, reason: string}} Row */

/** @param {string} vhost @param {Explanation} explanation */
export const conclusion = (vhost, explanation) => [
  outcome(vhost, explanation),
  explanation.notes.slice(0, namedQueues).map((note) => notice("warn", note)),
];

/** @param {string} vhost @param {Explanation} explanation */
function outcome(vhost, { queues, routed }) {
  if (queues.length === 0)
    return notice(
      "bad",
      "This message reaches no queue.",
      !routed && " It is dropped, or returned if it is mandatory.",
    );
  const links = queues.slice(0, namedQueues).map((name, i) => [i > 0 && ", ", queueLink(vhost, name)]);
  const rest = queues.length > namedQueues && ` and ${count(queues.length - namedQueues)} more`;
  return notice("good", `This message reaches ${plural(queues.length, "queue")}: `, links, rest);
}

/** @param {string} vhost @param {Step} step @returns {Row[]} */
function rowsOf(vhost, step) {
  const listed = step.bindings.toSorted((a, b) => Number(b.matched) - Number(a.matched)).slice(0, rowsPerExchange);
  /** @type {Row[]} */
  const rows = listed.map((v) => ({
    step,
    result: v.matched ? badge("match", "good") : badge("miss", "bad"),
    to: (v.destination_type === "queue" ? queueLink : exchangeLink)(vhost, v.destination),
    rule: step.routes_as === "headers" ? pairs(v.arguments) : step.routes_as !== "fanout" && code(v.routing_key),
    reason: v.reason,
  }));
  if (step.repeat) rows.push({ step, result: badge("repeat", "warn"), reason: "It goes no further." });
  else if (listed.length === 0)
    rows.push({ step, result: badge("dead end", "bad"), reason: "Nothing is bound to this exchange." });
  if (listed.length < step.matched_count + step.missed_count) {
    rows.push({
      step,
      result: muted("…"),
      reason: `In all, ${count(step.matched_count)} match and ${count(step.missed_count)} miss.`,
    });
  }
  if (step.alternate) {
    const { name, used, reason } = step.alternate;
    rows.push({
      step,
      result: used ? badge("used", "good") : badge("unused"),
      to: exchangeLink(vhost, name),
      rule: muted("alternate"),
      reason,
    });
  }
  return rows;
}

/** @param {string} vhost @param {Explanation} explanation */
export function verdicts(vhost, { exchanges: steps }) {
  /** @type {import("../components/table.js").Column<Row>[]} */
  const columns = [
    { label: "Result", cell: (row) => row.result },
    { label: "From", cell: (row) => exchangeLink(vhost, row.step.name) },
    { label: "To", cell: (row) => row.to },
    { label: "Binding", cell: (row) => row.rule },
    { label: "Why", cell: (row) => row.reason },
  ];
  return card(
    "Bindings on the way",
    table(
      columns,
      steps.flatMap((step) => rowsOf(vhost, step)),
    ),
  );
}
