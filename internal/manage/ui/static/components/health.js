// The cluster's members, and what their state means for clients.

import { h } from "../lib/dom.js";
import { bytes, duration, plural } from "../lib/format.js";
import { notice } from "./states.js";
import { badge, badges, code, count, muted } from "./values.js";

/** @type {Record<string, Tone>} */
const roleTones = { leader: "accent", follower: "muted", unreachable: "bad" };

/** @param {(member: Member) => Child} cell @returns {(member: Member) => Child} */
const whileRunning = (cell) => (member) => (member.running ? cell(member) : muted("–"));

/** @param {Member} m */
const role = (m) =>
  badges(
    badge(m.raft_role, roleTones[m.raft_role] ?? "warn"),
    m.mem_alarm && badge("low memory", "bad"),
    m.disk_free_alarm && badge("low disk", "bad"),
  );

/** @satisfies {Record<string, import("./table.js").Column<Member>>} */
export const memberColumns = {
  name: { label: "Node", cell: (m) => m.name },
  role: { label: "Role", cell: role },
  version: { label: "Version", cell: whileRunning((m) => m.version) },
  applied: { label: "Applied index", numeric: true, cell: whileRunning((m) => count(m.applied_index)) },
  lag: { label: "Entries behind", numeric: true, cell: whileRunning((m) => count(m.lag_entries)) },
  disk: { label: "On disk", numeric: true, cell: whileRunning((m) => bytes(m.disk_used ?? 0)) },
  uptime: { label: "Up for", numeric: true, cell: whileRunning((m) => duration(m.uptime)) },
};

/** @param {string[]} down @param {number} voters */
const stoppedNotice = (down, voters) =>
  notice(
    "bad",
    h("strong", {}, "The cluster is stopped, as far as this node can see. "),
    `Not answering: ${down.join(", ")}. It needs ${Math.floor(voters / 2) + 1} of its ${voters} nodes. `,
    "Start them with their data folders, or mend the network, and it carries on by itself. ",
    ["Only if their disks are lost for good, follow the manual's steps for ", code("warren recover"), "."],
  );

/** @param {Member[]} members */
export function healthNotice(members) {
  const voters = members.filter((m) => !["nonvoter", "joining"].includes(m.raft_role));
  const down = members.filter((m) => !m.running).map((m) => m.name);
  const spare = voters.filter((m) => m.running).length - Math.floor(voters.length / 2) - 1;
  if (spare < 0) return stoppedNotice(down, voters.length);
  if (!members.some((m) => m.raft_role === "leader")) {
    const absent = down.length > 0 && ` Not answering: ${down.join(", ")}.`;
    return notice("bad", "The cluster has no leader. Clients wait until a majority of the nodes elects one.", absent);
  }
  const margin =
    spare > 0
      ? `The cluster can lose ${plural(spare, "node")} and carry on.`
      : "Losing another node stops the cluster.";
  if (down.length > 0) {
    return notice("warn", `Not answering: ${down.join(", ")}. ${margin} Start or replace what is down.`);
  }
  if (members.length === 1)
    return notice("muted", "One node, so nothing is replicated. Run three to outlive the loss of one.");
  return notice(
    spare > 0 ? "good" : "warn",
    `All ${members.length} nodes are up. ${spare > 0 ? margin : "Add one to outlive the loss of a node."}`,
  );
}

/** @param {Overview} overview */
export const alarmNotices = ({ alarms }) =>
  alarms.map(({ node, resource }) =>
    notice(
      "bad",
      `Publishing is blocked: ${node} is low on ${resource}. Consume or purge messages, or give the node more.`,
    ),
  );
