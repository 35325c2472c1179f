// Exports definitions, and imports them after a dry run.

import { vhostSelect } from "../components/choices.js";
import { confirmDialog } from "../components/dialog.js";
import { field, form } from "../components/form.js";
import { button, card, columns, padded, pageHeader, stack } from "../components/layout.js";
import { notice } from "../components/states.js";
import { table } from "../components/table.js";
import { badge, code, count, muted } from "../components/values.js";
import { inVHost, request, requestText } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { saveFile } from "../lib/download.js";
import { dateTime, plural } from "../lib/format.js";
import { session } from "../lib/session.js";

function exportCard() {
  const vhost = vhostSelect("", { all: true });
  async function submit() {
    const scope = vhost.value ? `vhost-${encodeURIComponent(vhost.value)}` : "cluster";
    const text = await requestText("GET", inVHost("definitions", vhost.value), { patient: true });
    saveFile(`warren-${scope}-${dateTime(Date.now()).slice(0, 10)}.json`, text);
  }
  const about =
    "The topology, policies and parameters, without messages, in RabbitMQ's format. An export of all virtual hosts also holds the users and their password hashes: keep it secret.";
  const fields = [h("p", { class: "muted" }, about), field("Export from", vhost)];
  return card("Export", padded(form({ fields, action: "Download", submit })));
}

const shownChanges = 100;

/** @param {ImportChange} change */
const isOwnLogin = ({ list, name, action }) => list === "users" && name === session.name && action === "updated";

/** The API lists what is replaced first. @param {ImportChange[]} changes @param {boolean} dryRun */
function changeTable(changes, dryRun) {
  const verbs = dryRun ? { created: "create", updated: "replace" } : { created: "created", updated: "replaced" };
  /** @type {import("../components/table.js").Column<ImportChange>[]} */
  const columns = [
    { label: "Change", cell: (c) => badge(verbs[c.action], c.action === "created" ? "good" : "warn") },
    { label: "Kind", cell: (c) => c.list.replaceAll("_", " ") },
    { label: "Name", cell: (c) => [code(c.name), " ", isOwnLogin(c) && badge("you", "bad")] },
    { label: "Virtual host", cell: (c) => muted(c.vhost) },
  ];
  const replaced = changes.filter(({ action }) => action === "updated").length;
  const shown = changes.slice(0, Math.max(shownChanges, replaced));
  return [
    shown.length > 0 && table(columns, shown),
    shown.length < changes.length && padded(muted("The counts above include more than is listed here.")),
  ];
}

/** @param {ImportReport} plan */
const ownLoginWarning = ({ changes }) =>
  changes?.some(isOwnLogin) &&
  `This replaces your own login, “${session.name}”, with the file's password and tags. If they differ, you are logged out. `;

/** @param {ImportReport} plan */
function consequenceOf(plan) {
  /** @param {"created" | "updated"} action */
  const total = (action) => Object.values(plan.counts).reduce((sum, tally) => sum + tally[action], 0);
  const tally = `It creates ${plural(total("created"), "entry")} and replaces ${plural(total("updated"), "entry")}.`;
  return [ownLoginWarning(plan), `${tally} Nothing is deleted.`];
}

/** @param {ImportReport} report */
function reportTables({ counts, changes, skipped, ignored, dry_run }) {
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
    changeTable(changes ?? [], dry_run),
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
        consequence: consequenceOf(plan),
        action: "Import",
        async submit() {
          const report = await request("POST", `${route}?report=true`, { body });
          patch(outcome, stack(notice("good", `Imported ${chosen.name}.`), card("Result", reportTables(report))));
          return "Definitions imported.";
        },
      });
    const warning = ownLoginWarning(plan);
    const dryRun = card(`Dry run of ${chosen.name}`, reportTables(plan), button("Import", confirm, "primary"));
    patch(outcome, stack(warning && notice("bad", warning), dryRun));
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
