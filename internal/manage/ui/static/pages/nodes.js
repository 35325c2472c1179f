import { alarmNotices, healthNotice, memberColumns } from "../components/health.js";
import { card, columns, facts, padded, pageHeader, panel, stack } from "../components/layout.js";
import { nameKey } from "../components/list.js";
import { table } from "../components/table.js";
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

/** @param {[Member[], Overview]} state */
function draw([members, overview]) {
  const listeners = facts(overview.listeners.map((l) => [l.protocol, code(`${l.ip_address} port ${l.port}`)]));
  return stack(
    alarmNotices(overview),
    healthNotice(members),
    panel(table(Object.values(memberColumns), members, { key: nameKey })),
    columns(
      members.map((m) => m.running && m.mem_used > 0 && card(`Resources of ${m.name}`, padded(resources(m)))),
      card(`Listeners of ${overview.node}`, padded(listeners)),
    ),
  );
}

/** @param {AbortSignal} signal */
export function nodesPage(signal) {
  const cluster = new Live(signal, (request) =>
    Promise.all([get("nodes", {}, request), get("overview", { columns: "node,alarms,listeners" }, request)]),
  );
  return [pageHeader("Nodes"), cluster.view(draw)];
}
