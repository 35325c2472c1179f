// How a virtual host stands with its limits.
import { path, put } from "../lib/api.js";
import { bytes, count, rate } from "../lib/format.js";
import { formDialog } from "./dialog.js";
import { field, input } from "./form.js";
import { button, card, facts, padded, stack } from "./layout.js";
import { notice } from "./states.js";
import { badge, rateOf } from "./values.js";

/** @type {{name: string, label: string, show: (n: number) => string, used: (vhost: VHost) => number}[]} */
const limits = [
  { name: "max-stored-bytes", label: "Stored bytes", show: bytes, used: (v) => v.stored_bytes },
  { name: "max-publish-rate", label: "Messages a second", show: rate, used: (v) => rateOf(v, "publish") },
  { name: "max-connections", label: "Connections", show: count, used: (v) => v.connection_count },
  { name: "max-queues", label: "Queues", show: count, used: (v) => v.queue_count },
];

/** @param {VHost} vhost */
export const blockedBadge = (vhost) =>
  vhost.limits_reached.length > 0 && badge("blocked", "warn", `It is at its ${vhost.limits_reached.join(" and ")}.`);

/** @param {VHost} vhost */
function editLimits(vhost) {
  const entries = limits.map(({ name, label }) => {
    const before = String(vhost.limits[name] ?? "");
    return { name, label, before, entry: input({ type: "number", min: "0", step: "1", value: before }) };
  });
  formDialog({
    title: "Limits",
    action: "Save",
    fields: entries.map(({ name, label, entry }) => field(label, entry, `${name}; leave it empty for no limit.`)),
    async submit() {
      for (const { name, before, entry } of entries) {
        if (entry.value === before) continue;
        await put(path`vhost-limits/${vhost.name}/${name}`, { value: entry.value === "" ? -1 : Number(entry.value) });
      }
      return `Saved the limits of “${vhost.name}”.`;
    },
  });
}

/** @param {VHost} vhost */
export function limitsCard(vhost) {
  const reached = vhost.limits_reached.map((name) => notice("warn", `Publishers are blocked: it is at its ${name}.`));
  const usage = facts(
    limits.map(({ name, label, show, used }) => {
      const limit = vhost.limits[name];
      return [label, `${show(used(vhost))}${limit === undefined ? ", with no limit" : ` of ${show(limit)}`}`];
    }),
  );
  return card(
    "Limits",
    padded(stack(reached, usage)),
    button("Edit limits", () => editLimits(vhost)),
  );
}
