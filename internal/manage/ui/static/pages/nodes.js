import { alarmNotices, healthNotice, memberColumns } from "../components/health.js";
import { card, columns, facts, padded, pageHeader, panel, stack } from "../components/layout.js";
import { nameKey } from "../components/list.js";
import { table } from "../components/table.js";
import { upgradeView } from "../components/upgrade.js";
import { code } from "../components/values.js";
import { get } from "../lib/api.js";
import { bytes, count } from "../lib/format.js";
import { Live } from "../lib/live.js";

/** @param {Member} m */
const resources = (m) =>
  facts([
    ["Memory", bytes(m.mem_used) + (m.mem_limit > 0 ? `; publishing stops at ${bytes(m.mem_limit)}` : "")],
    ["Free disk", `${bytes(m.disk_free)}; publishing stops at ${bytes(m.disk_free_limit)}`],
    m.fd_total > 0 && ["Open files", `${count(m.fd_used)} of ${count(m.fd_total)}`],
  ]);

/** @param {Member[]} members */
const draw = (members) =>
  stack(
    panel(table(Object.values(memberColumns), members, { key: nameKey })),
    columns(members.map((m) => m.running && m.mem_used > 0 && card(`Resources of ${m.name}`, padded(resources(m))))),
  );

/** @param {Overview} overview */
const listeners = ({ node, listeners: all }) =>
  card(`Listeners of ${node}`, padded(facts(all.map((l) => [l.protocol, code(`${l.ip_address} port ${l.port}`)]))));

/** The members load apart from the rest, because only they can be read without a majority. @param {AbortSignal} signal */
export function nodesPage(signal) {
  /** @type {Live<Member[]>} */
  const members = new Live(signal, (request) => get("nodes", {}, request));
  /** @type {Live<Overview>} */
  const overview = new Live(signal, (request) => get("overview", { columns: "node,alarms,listeners" }, request));
  return [
    pageHeader("Nodes"),
    overview.view((o) => o.alarms.length > 0 && stack(alarmNotices(o)), { quiet: true }),
    members.view(healthNotice, { quiet: true }),
    upgradeView(signal),
    members.view(draw),
    overview.view(listeners, { quiet: true }),
  ];
}
