// Grants or edits a permission, and never replaces patterns that it has not shown.

import { ifPresent, path, put } from "../lib/api.js";
import { debounce } from "../lib/debounce.js";
import { h, patch } from "../lib/dom.js";
import { withEdits } from "../lib/edits.js";
import { nameField, vhostField } from "./choices.js";
import { formDialog } from "./dialog.js";
import { field, input, sideBySide } from "./form.js";
import { notice } from "./states.js";
import { pairs } from "./values.js";

/** @typedef {[key: "configure" | "write" | "read", label: string, hint: string]} Pattern */

/** @type {Pattern[]} */
const resourcePatterns = [
  ["configure", "Configure", "Names that the user may declare and delete. Each is a regular expression."],
  ["write", "Write", "Exchanges to publish to, and queues to bind."],
  ["read", "Read", "Queues to consume from, and exchanges to bind to."],
];

/** @type {Pattern[]} */
const topicPatterns = [
  ["write", "Write", "Routing keys that the user may publish with."],
  ["read", "Read", "Routing keys that the user may bind with."],
];

/** @param {Partial<Permission>} known a whole one is edited, and stays where it is @param {boolean} topic */
export function permissionDialog(known, topic) {
  const editing = known.read !== undefined;
  const user = nameField("User", () => ["users", ""], { required: true, value: known.user, disabled: editing });
  const vhost = vhostField(known.vhost);
  vhost.control.disabled = editing;
  const exchange = nameField("Exchange", () => ["exchanges", vhost.control.value], {
    required: true,
    value: known.exchange,
    disabled: editing,
  });
  // An input's default value is what the form last showed, so any other value is an edit.
  const patterns = (topic ? topicPatterns : resourcePatterns).map(([key, label, hint]) => {
    const control = input({ value: known[key] ?? ".*" });
    return { key, control, element: field(label, control, hint) };
  });
  /** @param {"value" | "defaultValue"} which */
  const values = (which) => Object.fromEntries(patterns.map(({ key, control }) => [key, control[which]]));
  const existing = h("div", { class: "live", role: "status" });

  const route = () => (topic ? "topic-" : "") + path`permissions/${vhost.control.value}/${user.control.value}`;
  const address = () => route() + (topic ? path`/${exchange.control.value}` : "");

  /** The address of the permission whose patterns the form shows. */
  let shown = editing ? address() : undefined;

  /** @returns {Promise<Permission | undefined>} */
  async function load() {
    if (!user.control.value || !vhost.control.value || (topic && !exchange.control.value)) return undefined;
    return [await ifPresent(address())].flat()[0];
  }

  /** @param {Permission | undefined} present */
  function show(present) {
    shown = present && address();
    for (const { key, control } of patterns) {
      const edited = control.value !== control.defaultValue;
      control.defaultValue = present?.[key] ?? ".*";
      if (!edited) control.value = control.defaultValue;
    }
    patch(existing, present && notice("warn", "This permission exists already, with ", pairs(values("defaultValue"))));
  }

  async function lookUp() {
    const asked = address();
    const present = await load().catch(() => undefined); // saving looks again, and reports a failure
    if (asked === address()) show(present);
  }

  async function submit() {
    const present = await load();
    if (editing && !present) throw new Error("It was revoked while this form was open, so nothing was saved.");
    if (shown !== (present && address())) {
      show(present);
      throw new Error("The patterns have changed above. Check them, and save again.");
    }
    const body = withEdits(values("defaultValue"), values("value"), { ...(present ?? values("value")) });
    await put(route(), topic ? { ...body, exchange: exchange.control.value } : body);
    return "Permission saved.";
  }

  if (!editing) {
    vhost.control.addEventListener("change", lookUp);
    for (const { control } of [user, exchange]) control.addEventListener("input", debounce(lookUp).schedule);
    void lookUp();
  }
  formDialog({
    title: topic ? "Topic permission" : "Permission",
    action: "Save",
    fields: [
      sideBySide(user.element, vhost.element),
      topic && exchange.element,
      existing,
      patterns.map((p) => p.element),
    ],
    submit,
  });
}
