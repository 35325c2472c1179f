// The doctor's findings, each with a link to the page on which to deal with it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { href } from "../lib/router.js";
import { card, padded } from "./layout.js";
import { exchangeHref, link, queueHref } from "./links.js";
import { table } from "./table.js";
import { badge, code, muted } from "./values.js";

/** @type {Record<Problem["severity"], Tone>} */
const tones = { critical: "bad", warning: "warn", notice: "muted" };

/** @param {Problem} problem */
function linkFor({ kind, vhost = "", queue, exchange, connection, next }) {
  if (connection) return link(href(["connections", connection]), "Open its connection");
  if (queue) return link(queueHref(vhost, queue), "Open the queue");
  if (exchange) return link(exchangeHref(vhost, exchange), "Open the exchange");
  if (kind === "link_down")
    return link(href([next.startsWith("warren shovel") ? "shovels" : "federation"], { vhost }), "Open its status");
  if (kind === "alarm" || vhost)
    return link(href(["queues"], { vhost, sort: "message_bytes", desc: 1 }), "Open the largest queues");
  return link(href(["nodes"]), "Open the nodes");
}

/** @type {import("./table.js").Column<Problem>[]} */
const columns = [
  { label: "Severity", cell: (p) => badge(p.severity, tones[p.severity]) },
  { label: "Problem", cell: (p) => [h("div", {}, p.summary), h("div", {}, muted(p.cause))] },
  { label: "Next", cell: (p) => [h("div", {}, linkFor(p)), h("div", {}, code(p.next))] },
];

/** @param {Problem} p */
const problemKey = (p) => JSON.stringify([p.kind, p.node, p.vhost, p.queue, p.exchange, p.connection]);

/** @param {Diagnosis} diagnosis */
const findings = ({ problems, omitted }) => [
  problems.length > 0 ? table(columns, problems, { key: problemKey }) : padded(muted("No problems found.")),
  omitted > 0 && padded(muted(`${count(omitted)} lesser ones of the same kinds are left out.`)),
];

/** @param {AbortSignal} signal */
export const problemsCard = (signal) =>
  card("Problems", new Live(signal, (request) => get("doctor", {}, request)).view(findings));
