// What stands in a list's or a page's place when there is nothing to show.

import { ApiError, isOutage, messageOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { stack } from "./layout.js";

/** @param {string} title @param {Child} advice */
export const emptyState = (title, advice) => h("div", { class: "state" }, h("h2", {}, title), h("p", {}, advice));

/** @param {unknown} error */
export function errorState(error) {
  const status = error instanceof ApiError ? error.status : undefined;
  if (isOutage(error)) return emptyState("Waiting for the cluster", `${messageOf(error)} This page keeps trying.`);
  if (status === 404) {
    return emptyState(
      "Not found",
      "It may have been deleted or closed. Check the name and the virtual host, or find it in its list.",
    );
  }
  if (status === 401) {
    return emptyState("Not allowed", `${messageOf(error)} Ask an administrator for the tag or permission.`);
  }
  return emptyState("This could not be loaded", messageOf(error));
}

/** @param {Tone} tone @param {...Child} content */
export const notice = (tone, ...content) => h("p", { class: `notice ${tone}` }, content);

/** What the broker says of settings that do nothing. @param {{warnings?: string[]}} object */
export const warningNotices = ({ warnings }) => warnings && stack(warnings.map((text) => notice("warn", text)));
