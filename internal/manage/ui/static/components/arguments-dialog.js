import { get, path, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { literals, stringify } from "../lib/json.js";
import { formDialog } from "./dialog.js";
import { argumentsFor, backlogAdvice, setting } from "./queues.js";
import { tableEditor } from "./table-editor.js";

/** Says what a new length limit would push out of the queue, if anything. @param {Queue} queue @param {Table} set */
function excessOf(queue, set) {
  const overflow = set["x-overflow"] ?? setting(queue, "overflow");
  if (String(overflow).startsWith("reject-publish")) return undefined;
  const messages = queue.messages_ready - Number(set["x-max-length"] ?? Infinity);
  const size = queue.message_bytes_ready - Number(set["x-max-length-bytes"] ?? Infinity);
  if (messages <= 0 && size <= 0) return undefined;
  return size > 0 ? `at least ${bytes(size)} of its oldest messages` : `its oldest ${plural(messages, "message")}`;
}

/** Sends only what was edited: JSON does not keep every type of the rest. @param {Queue} queue */
export function argumentsDialog({ vhost, name, type, arguments: initial, messages }) {
  const editor = tableEditor("Arguments", { initial, suggestions: argumentsFor(type) });
  const advice = `The queue keeps its consumers, and applications that declare it the old way keep working. It has ${plural(messages, "message")}.`;
  const backlog = type === "stream" ? "A lower limit of age or size deletes the oldest at once." : backlogAdvice;
  /** The change whose cost has been shown. */
  let warnedOf = "";
  formDialog({
    title: `Change the arguments of ${name}`,
    action: "Save",
    fields: [h("p", {}, advice, " ", backlog), editor.element],
    async submit() {
      const set = editor.read();
      const [before, after] = [new Map(literals(initial)), new Map(literals(set))];
      const remove = [...before.keys()].filter((key) => !after.has(key));
      for (const [key, literal] of after) if (before.get(key) === literal) delete set[key];
      if (Object.keys(set).length + remove.length === 0) return "Nothing was changed.";
      const excess = excessOf(await get(path`queues/${vhost}/${name}`), set);
      if (excess && warnedOf !== stringify(set)) {
        warnedOf = stringify(set);
        throw new Error(`This limit pushes out ${excess} at once. Save again to go ahead.`);
      }
      await put(path`queues/${vhost}/${name}/arguments`, { set, remove });
      return `Changed “${name}”.`;
    },
  });
}
