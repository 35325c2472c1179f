// Restores one queue or one virtual host from a backup, after a dry run.

import { confirmDialog } from "../components/dialog.js";
import { field, form, input, sideBySide } from "../components/form.js";
import { button, card, linkButton, padded, pageHeader, stack } from "../components/layout.js";
import { notice } from "../components/states.js";
import { table } from "../components/table.js";
import { badge, count, muted } from "../components/values.js";
import { request } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { dateTime, plural, visibleName } from "../lib/format.js";
import { queryString } from "../lib/router.js";

const shownQueues = 200;

/** @param {boolean} dryRun @returns {import("../components/table.js").Column<RestoredQueue>[]} */
const columns = (dryRun) => [
  { label: "Queue", cell: (q) => [visibleName(q.name), " ", !q.exists && badge("new", "good")] },
  { label: "Held before", numeric: true, cell: (q) => count(q.holds) },
  { label: "In the backup", numeric: true, cell: (q) => count(q.in_backup) },
  { label: "Still there", numeric: true, cell: (q) => count(q.present) },
  { label: dryRun ? "To restore" : "Restored", numeric: true, cell: (q) => count(q.restored) },
  { label: "No room", numeric: true, cell: (q) => count(q.refused) },
];

/** @param {RestoreReport} report */
function contents({ restored, created, vhost, cluster, taken_at }) {
  const things = [plural(restored, "message"), ...Object.entries(created).map(([kind, n]) => plural(n, kind))];
  return `${things.join(", ")} into “${vhost}”, from the backup of ${cluster} at ${dateTime(taken_at)}.`;
}

/** @param {RestoreReport} report @param {Child} [action] */
const reportView = (report, action) =>
  stack(
    notice(report.dry_run ? "muted" : "good", report.dry_run ? "This would restore " : "Restored ", contents(report)),
    report.queues.some((q) => q.refused > 0) &&
      notice("bad", "A length limit leaves no room for some messages. Restore under another name to get them all."),
    report.notes.map((note) => notice("warn", note)),
    card(
      report.dry_run ? "Dry run" : "Result",
      [
        table(columns(report.dry_run), report.queues.slice(0, shownQueues)),
        report.queues.length > shownQueues && padded(muted("The counts above include more than is listed here.")),
      ],
      action,
    ),
  );

export function restorePage() {
  const outcome = h("div", { class: "live", role: "status" });
  const file = h("input", { type: "file", required: true });
  const names = { vhost: input({ required: true, value: "/" }), queue: input(), to_vhost: input(), to_queue: input() };

  async function check() {
    patch(outcome, null);
    const body = file.files?.[0];
    const chosen = Object.fromEntries(Object.entries(names).map(([name, control]) => [name, control.value]));
    /** @param {boolean} dryRun @returns {Promise<RestoreReport>} */
    const send = (dryRun) =>
      request("POST", `cluster/restore${queryString({ ...chosen, dry_run: String(dryRun) })}`, { body });
    const plan = await send(true);
    const confirm = () =>
      confirmDialog({
        title: `Restore from ${body?.name}?`,
        consequence: `This adds ${contents(plan)} Messages that were acked since the backup are delivered again.`,
        action: "Restore",
        async submit() {
          patch(outcome, reportView(await send(false)));
          return "Restored.";
        },
      });
    patch(outcome, reportView(plan, button("Restore", confirm, "primary")));
  }

  const fields = h(
    "div",
    { class: "stack", oninput: () => patch(outcome, null) },
    field("Backup file", file, "A restore only adds: what exists keeps its settings and its messages."),
    sideBySide(
      field("Virtual host in the backup", names.vhost),
      field("Queue in the backup", names.queue, "Leave it empty for the whole virtual host."),
    ),
    sideBySide(
      field("Into virtual host", names.to_vhost, "Leave it empty for the same."),
      field("As queue", names.to_queue, "Under another name it gets no bindings."),
    ),
  );
  return [
    pageHeader("Backups", { actions: linkButton("Download a backup", "api/cluster/backup") }),
    card("Restore a queue or a virtual host", padded(form({ fields, action: "Check", submit: check }))),
    outcome,
  ];
}
