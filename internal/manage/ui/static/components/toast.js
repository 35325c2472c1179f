import { h } from "../lib/dom.js";

const shownMillis = 4000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** Reports a success for a moment. @param {string} text */
export function toast(text) {
  const line = h("p", {}, text);
  toasts.append(line);
  setTimeout(() => line.remove(), shownMillis);
}
