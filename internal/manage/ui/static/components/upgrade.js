// An upgrade under way: who runs what, who holds it back, and whether there is a way back.

import { get } from "../lib/api.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";
import { card, facts, padded } from "./layout.js";
import { nameKey } from "./list.js";
import { table } from "./table.js";
import { badge, muted } from "./values.js";

/** @param {ClusterStatus} cluster */
function upgradeCard({ upgrade, members }) {
  if (!upgrade?.under_way) return null;
  const holders = upgrade.held_back_by ?? [];
  const { machine_version_in_force: inForce, machine_version_offered: offered } = upgrade;
  const summary = facts([
    ["Version in force", `Machine version ${inForce}` + (offered > inForce ? `, on the way to ${offered}` : "")],
    holders.length > 0 && [
      "Held back by",
      `${holders.join(", ")}. The version rises once every node runs the new build.`,
    ],
    [
      "Going back",
      upgrade.can_go_back
        ? "Still possible: restart a node with the old build. That ends when the version rises."
        : "Not possible: the version may be rising, and the old build cannot follow it.",
    ],
  ]);
  /** @type {import("./table.js").Column<MemberStatus>[]} */
  const columns = [
    { label: "Node", cell: (m) => [m.name, " ", holders.includes(m.name) && badge("holds it back", "warn")] },
    { label: "Build", cell: (m) => (m.running ? m.version : muted("not answering")) },
    { label: "Newest machine version", numeric: true, cell: (m) => (m.running ? m.machine_version : muted("–")) },
  ];
  return card("Upgrade under way", [padded(summary), table(columns, members, { key: nameKey })]);
}

/** Nothing, while no upgrade is under way. @param {AbortSignal} signal */
export function upgradeView(signal) {
  if (!may("administrator")) return null;
  /** @type {Live<ClusterStatus>} */
  const cluster = new Live(signal, (request) => get("cluster", {}, request));
  return cluster.view(upgradeCard, { quiet: true });
}
