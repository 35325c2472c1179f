// Exports definitions, and imports them after a dry run.

import { vhostSelect } from "../components/choices.js";
import { confirmDialog } from "../components/dialog.js";
import { field, form } from "../components/form.js";
import { button, card, columns, padded, pageHeader, stack } from "../components/layout.js";
import { notice } from "../components/states.js";
import { table } from "../components/table.js";
import { code, count } from "../components/values.js";
import { inVHost, request } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { queryString } from "../lib/router.js";

function exportCard() {
  const vhost = vhostSelect("", { all: true });
  const download = h("a", { class: "button", download: true }, "Download");
  vhost.onchange = () => {
    const file = `warren-definitions-${dateTime(Date.now()).slice(0, 10)}.json`;
    download.href = `api/${inVHost("definitions", vhost.value)}${queryString({ download: file })}`;
  };
  vhost.dispatchEvent(new Event("change"));
  const about =
    "The topology, policies and parameters, without messages, in RabbitMQ's format. An export of all virtual hosts also holds the users and their password hashes: keep it secret.";
  return card(
    "Export",
    padded(stack(h("p", { class: "muted" }, about), field("Export from", vhost), h("div", {}, download))),
  );
}

/** @param {ImportReport} report */
function reportTables({ counts, skipped, ignored, dry_run }) {
  const tallies = Object.entries(counts).map(([list, tally]) => ({ list, ...tally }));
  /** @param {string} label @param {ImportNote[] | null} list */
  const notes = (label, list) =>
    list &&
    list.length > 0 &&
    table(
      [
        { label, cell: (note) => code(note.entry) },
        { label: "Why", cell: (note) => note.reason },
      ],
      list,
    );
  return [
    table(
      [
        { label: "Kind", cell: (t) => t.list.replaceAll("_", " ") },
        { label: dry_run ? "To create" : "Created", numeric: true, cell: (t) => count(t.created) },
        { label: dry_run ? "To update" : "Updated", numeric: true, cell: (t) => count(t.updated) },
        { label: "Unchanged", numeric: true, cell: (t) => count(t.unchanged) },
        { label: "Skipped", numeric: true, cell: (t) => count(t.skipped) },
      ],
      tallies,
    ),
    notes("Skipped", skipped),
    notes("Ignored", ignored),
  ];
}

/** @param {HTMLElement} outcome */
function importCard(outcome) {
  const file = h("input", { type: "file", required: true, accept: ".json,application/json" });
  const vhost = vhostSelect("", { all: true });
  file.onchange = vhost.onchange = () => patch(outcome, null);

  async function check() {
    patch(outcome, null);
    const chosen = file.files?.[0];
    if (!chosen) return;
    // Read once, so that what is imported is what was checked.
    const body = await chosen.arrayBuffer();
    const route = inVHost("definitions", vhost.value);
    const plan = await request("POST", `${route}?dry_run=true`, { body });
    const confirm = () =>
      confirmDialog({
        title: `Import ${chosen.name}?`,
        consequence: "Users, permissions, policies and parameters of the same name are replaced. Nothing is deleted.",
        action: "Import",
        async submit() {
          const report = await request("POST", `${route}?report=true`, { body });
          patch(outcome, stack(notice("good", `Imported ${chosen.name}.`), card("Result", reportTables(report))));
          return "Definitions imported.";
        },
      });
    patch(outcome, card(`Dry run of ${chosen.name}`, reportTables(plan), button("Import", confirm, "primary")));
  }

  const fields = [
    field("File", file, "An export from Warren or RabbitMQ. The check changes nothing."),
    field("Import into", vhost, "Choose one for a file that was exported from a single virtual host."),
  ];
  return card("Import", padded(form({ fields, action: "Check", submit: check })));
}

export function definitionsPage() {
  const outcome = h("div", { class: "live", role: "status" });
  return [pageHeader("Definitions"), columns(exportCard(), importCard(outcome)), outcome];
}
