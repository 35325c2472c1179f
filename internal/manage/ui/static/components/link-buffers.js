// The messages that a deleted link or shovel had not moved yet. They stay until someone discards them.

import { get, path, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";
import { destroyDialog } from "./destroy.js";
import { button, card } from "./layout.js";
import { addresses } from "./link-status.js";
import { vhostColumn } from "./list.js";
import { table } from "./table.js";
import { code, count } from "./values.js";

/** For the dialog that deletes a link or a shovel. */
export const buffersAreKept = "Messages that wait in its buffer are kept, and listed under “Buffers of removed links”.";

/** @param {LinkBuffer} buffer */
function discard({ vhost, id, name }) {
  return destroyDialog({
    title: `Discard the buffer of ${name}?`,
    action: "Discard",
    name,
    async survey() {
      /** @type {LinkBuffer[]} */
      const buffers = await get(path`link-buffers/${vhost}`);
      const messages = buffers.find((buffer) => buffer.id === id)?.messages ?? 0;
      return { messages, consequence: `Its ${plural(messages, "message")} will be gone for good.` };
    },
    submit: (messages) =>
      remove(path`link-buffers/${vhost}/${id}` + `?messages=${messages}`).then(() => "The buffer is being discarded."),
  });
}

/** @type {import("./table.js").Column<LinkBuffer>[]} */
const columns = [
  { label: "Of", cell: (b) => b.name + (b.upstream ? `, from ${b.upstream}` : "") },
  vhostColumn,
  { label: "Queue", cell: (b) => [code(b.queue), addresses(b.uri)] },
  { label: "Last error", cell: (b) => h("span", { class: "bad" }, b.last_error) },
  { label: "Messages", numeric: true, cell: (b) => count(b.messages) },
  { label: "", cell: (b) => may("policymaker") && button("Discard", () => discard(b), "quiet danger") },
];

/** Nothing, while there are none. @param {AbortSignal} signal @param {LinkBuffer["kind"]} kind */
export function leftBuffers(signal, kind) {
  /** @type {Live<LinkBuffer[]>} */
  const buffers = new Live(signal, (request) => get("link-buffers", {}, request));
  return buffers.view(
    (all) => {
      const own = all.filter((buffer) => buffer.kind === kind);
      return (
        own.length > 0 && card("Buffers of removed links", table(columns, own, { key: (b) => `${b.id} ${b.vhost}` }))
      );
    },
    { quiet: true },
  );
}
