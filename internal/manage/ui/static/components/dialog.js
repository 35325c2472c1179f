// Forms open in dialogs, where a page's refresh cannot disturb them.

import { h } from "../lib/dom.js";
import { refreshAll } from "../lib/live.js";
import { field, form, input } from "./form.js";
import { button } from "./layout.js";
import { toast } from "./toast.js";

/** @param {string} title @param {(close: () => void) => Child} content */
export function openDialog(title, content) {
  const close = () => dialog.close();
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", {}, title),
    content(close),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * @param {{title: string, fields: Child, action: string, danger?: boolean, submit: () => Promise<string>}} options
 *   `submit` returns the sentence that reports its success
 */
export function formDialog({ title, submit, ...options }) {
  openDialog(title, (close) =>
    form({
      ...options,
      beside: button("Cancel", close),
      submit: async () => {
        toast(await submit());
        close();
        refreshAll();
      },
    }),
  );
}

/**
 * Asks before something that cannot be undone. The focus starts on Cancel, or on the name to retype.
 * @param {{title: string, consequence: string, action: string, retype?: string, submit: () => Promise<string>}} options
 */
export function confirmDialog({ consequence, retype, submit, ...options }) {
  const typed = input({ required: true });
  formDialog({
    ...options,
    danger: true,
    fields: [h("p", {}, consequence), retype !== undefined && field("Type its name to confirm", typed)],
    submit: async () => {
      if (retype !== undefined && typed.value.trim() !== retype.trim()) throw new Error(`That is not “${retype}”.`);
      return submit();
    },
  });
}
