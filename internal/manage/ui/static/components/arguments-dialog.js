import { path, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { literals } from "../lib/json.js";
import { formDialog } from "./dialog.js";
import { argumentsFor, backlogAdvice } from "./queues.js";
import { tableEditor } from "./table-editor.js";

/** Sends only what was edited: JSON does not keep every type of the rest. @param {Queue} queue */
export function argumentsDialog({ vhost, name, type, arguments: initial, messages }) {
  const editor = tableEditor("Arguments", { initial, suggestions: argumentsFor(type) });
  const advice = `The queue keeps its consumers, and applications that declare it the old way keep working. It has ${plural(messages, "message")}.`;
  const backlog = type === "stream" ? "A lower limit of age or size deletes the oldest at once." : backlogAdvice;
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
      await put(path`queues/${vhost}/${name}/arguments`, { set, remove });
      return `Changed “${name}”.`;
    },
  });
}
