// Asks before messages are destroyed, with a count that is true when the question is answered.

import { h, patch } from "../lib/dom.js";
import { clock, plural } from "../lib/format.js";
import { checkRetyped, formDialog, openAfter, retypeField } from "./dialog.js";
import { muted } from "./values.js";

/** @typedef {{messages: number, consequence: Child, warning?: Child}} Survey what the act would destroy just now */

/**
 * Surveys before it asks, and again before it acts. If there is more to lose by then, it asks once more:
 * only once, or a queue that keeps growing could never be purged.
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.action
 * @param {string} [options.name] to be retyped when there are messages to lose
 * @param {boolean} [options.alwaysRetype]
 * @param {() => Promise<Survey>} options.survey
 * @param {(messages: number) => Promise<string>} options.submit
 */
export function destroyDialog({ title, action, name, alwaysRetype = false, survey, submit }) {
  return openAfter(survey(), (first) => {
    const description = h("div", { class: "stack tight" });
    const retype = retypeField();
    let shown = first;
    let askedAgain = false;

    /** @param {Survey} latest */
    function show(latest) {
      shown = latest;
      const counted = muted(`Counted at ${clock(Date.now())}, and again when you confirm.`);
      patch(description, [h("p", {}, latest.consequence), latest.warning, counted]);
      retype.need(name !== undefined && (alwaysRetype || latest.messages > 0));
    }

    async function confirm() {
      if (retype.control.required) checkRetyped(retype.control, name ?? "");
      const latest = await survey();
      const grown = latest.messages > shown.messages && (!askedAgain || shown.messages === 0);
      show(latest);
      if (grown) {
        askedAgain = true;
        throw new Error(`That is ${plural(latest.messages, "message")} by now. Confirm again to go ahead.`);
      }
      return submit(latest.messages);
    }

    show(first);
    formDialog({ title, action, danger: true, fields: [description, retype.element], submit: confirm });
  });
}
