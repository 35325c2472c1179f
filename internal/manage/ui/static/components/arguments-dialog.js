import { path, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { literals } from "../lib/json.js";
import { formDialog } from "./dialog.js";
import { withForecast } from "./forecast.js";
import { argumentsFor, backlogAdvice } from "./queues.js";
import { tableEditor } from "./table-editor.js";

/** Sends only what was edited: JSON does not keep every type of the rest. @param {Queue} queue */
export function argumentsDialog({ vhost, name, type, arguments: initial, messages }) {
  const editor = tableEditor("Arguments", { initial, suggestions: argumentsFor(type) });
  const advice = `The queue keeps its consumers, and applications that declare it the old way keep working. It has ${plural(messages, "message")}.`;
  const backlog = type === "stream" ? "A lower limit of age or size deletes the oldest at once." : backlogAdvice;
  const route = path`queues/${vhost}/${name}/arguments`;

  function edits() {
    const set = editor.read();
    const [before, after] = [new Map(literals(initial)), new Map(literals(set))];
    const remove = [...before.keys()].filter((key) => !after.has(key));
    for (const [key, literal] of after) if (before.get(key) === literal) delete set[key];
    return { set, remove };
  }

  const forecast = withForecast([h("p", {}, advice, " ", backlog), editor.element], () => [route, edits()]);
  formDialog({
    title: `Change the arguments of ${name}`,
    action: "Save",
    fields: forecast.fields,
    async submit() {
      const change = edits();
      if (Object.keys(change.set).length + change.remove.length === 0) return "Nothing was changed.";
      await forecast.check(route, change);
      await put(route, change);
      return `Changed “${name}”.`;
    },
  });
}
