// Forms open in dialogs, where a page's refresh cannot disturb them.

import { messageOf } from "../lib/api.js";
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
 * Opens a dialog once what it shows has been read, so that it never starts from a page's older copy.
 * @template T
 * @param {Promise<T>} loading
 * @param {(loaded: T) => void} open
 */
export async function openAfter(loading, open) {
  const page = location.hash;
  try {
    const loaded = await loading;
    if (location.hash === page && !document.querySelector("dialog[open]")) open(loaded);
  } catch (error) {
    toast(messageOf(error));
  }
}

export function retypeField() {
  const control = input();
  const element = field("Type its name to confirm", control);
  /** @param {boolean} needed */
  function need(needed) {
    control.required = needed;
    element.hidden = !needed;
  }
  return { control, element, need };
}

/** @param {HTMLInputElement} typed @param {string} name */
export function checkRetyped(typed, name) {
  if (typed.value.trim() !== name.trim()) throw new Error(`That is not “${name}”.`);
}

/**
 * Asks before something that cannot be undone. The focus starts on Cancel, or on the name to retype.
 * @param {{title: string, consequence: Child, details?: Child, action: string, retype?: string, submit: () => Promise<string>}} options
 */
export function confirmDialog({ consequence, details, retype, submit, ...options }) {
  const typed = retypeField();
  typed.need(retype !== undefined);
  formDialog({
    ...options,
    danger: true,
    fields: [h("p", {}, consequence), details, typed.element],
    submit: async () => {
      if (retype !== undefined) checkRetyped(typed.control, retype);
      return submit();
    },
  });
}
