// Creates or edits a shovel.

import { checkNewName, ifPresent, path, put } from "../lib/api.js";
import { reread, withEdits } from "../lib/edits.js";
import { vhostField } from "./choices.js";
import { formDialog } from "./dialog.js";
import { checkbox, field, input, select, sideBySide } from "./form.js";
import { parseURIs } from "./link-status.js";
import { exchangeSegment } from "./links.js";

/** @typedef {"src" | "dest"} End */

/** @param {Table} value @param {End} end */
export const kindOfEnd = (value, end) => (`${end}-exchange` in value ? "exchange" : "queue");

/** @param {End} end @param {string} label @param {string} keyHint @param {Table} [present] the shovel that is edited */
function endFields(end, label, keyHint, present) {
  const presentKind = kindOfEnd(present ?? {}, end);
  const presentName = present?.[`${end}-${presentKind}`];
  // A destination may name nothing, and an exchange's name may be empty.
  const name = input({ required: !present || Boolean(presentName), value: String(presentName ?? "") });
  const kind = select(
    [
      ["queue", "Queue"],
      ["exchange", "Exchange"],
    ],
    presentKind,
  );
  const uri = input({ placeholder: "amqp://user:password@host" });
  const key = input({ value: String(present?.[`${end}-exchange-key`] ?? "") });
  const keyField = field(`${label} routing key`, key, keyHint);
  const showKey = () => (keyField.hidden = kind.value === "queue");
  kind.addEventListener("change", showKey);
  showKey();
  return {
    kind,
    element: [
      sideBySide(field(label, name), field(`${label} kind`, kind)),
      keyField,
      field(
        `${label} URI`,
        uri,
        present ? "Leave it empty to keep the present one." : "Leave it empty for this virtual host.",
      ),
    ],
    read: () => ({
      [`${end}-uri`]: parseURIs(uri.value) || undefined,
      [`${end}-${kind.value}`]: name.value,
      [`${end}-exchange-key`]: (kind.value === "exchange" && key.value) || undefined,
    }),
  };
}

/** @param {string} vhost */
const localURI = (vhost) => path`amqp:///${vhost}`;

/** A shovel would declare a missing source queue, and run for ever with nothing to move. @param {Table} value @param {string} vhost */
async function checkSource(value, vhost) {
  const kind = kindOfEnd(value, "src");
  const name = String(value[`src-${kind}`]);
  if (value["src-uri"] !== localURI(vhost)) return;
  if (!(await ifPresent(path`${kind}s/${vhost}/${exchangeSegment(name)}`, { columns: "name" })))
    throw new Error(`There is no ${kind} “${name}” in “${vhost}” to move messages from.`);
}

/** @param {Table} value */
function checkNoLoop(value) {
  /** @param {string} key */
  const same = (key) => `src-${key}` in value && String(value[`src-${key}`]) === String(value[`dest-${key}`]);
  const sameKey = same("exchange-key") || !("dest-exchange-key" in value);
  if (same("uri") && (same("queue") || (same("exchange") && sameKey)))
    throw new Error("The source is also the destination, so its messages would go round for ever.");
}

/** @param {Parameter} [shovel] to edit */
export function shovelDialog(shovel) {
  const present = shovel?.value;
  const name = input({ required: true, value: shovel?.name, readonly: shovel !== undefined });
  const vhost = vhostField(shovel?.vhost);
  vhost.control.disabled = shovel !== undefined;
  const source = endFields("src", "Source", "The shovel binds a queue of its own with this key.", present);
  const destination = endFields("dest", "Destination", "Leave it empty to keep each message's own.", present);
  const drop = checkbox("Drop what the destination does not route", present?.["dest-drop-unroutable"] === true);
  const showDrop = () => (drop.element.hidden = destination.kind.value === "queue");
  destination.kind.addEventListener("change", showDrop);
  showDrop();
  const once = checkbox(
    "Move only what is there now, then delete the shovel",
    present?.["src-delete-after"] === "queue-length",
  );

  const read = () => ({
    ...source.read(),
    ...destination.read(),
    "dest-drop-unroutable": (!drop.element.hidden && drop.box.checked) || undefined,
    "src-delete-after": once.box.checked ? "queue-length" : undefined,
  });
  const shown = shovel ? read() : {};

  async function submit() {
    const host = vhost.control.value;
    const route = path`parameters/shovel/${host}/${name.value}`;
    if (!shovel) await checkNewName(route, name.value);
    const base = shovel ? (await reread(route)).value : { "src-uri": localURI(host), "dest-uri": localURI(host) };
    const value = withEdits(shown, read(), base);
    checkNoLoop(value);
    await checkSource(value, host);
    await put(route, { value });
    return `Saved “${name.value}”. Status shows how it fares.`;
  }

  formDialog({
    title: shovel ? "Edit shovel" : "New shovel",
    action: shovel ? "Save" : "Create",
    fields: [
      sideBySide(field("Name", name), vhost.element),
      source.element,
      destination.element,
      drop.element,
      once.element,
    ],
    submit,
  });
}
