// Finds a queue or an exchange by part of its name, from any page.

import { get } from "../lib/api.js";
import { debounce } from "../lib/debounce.js";
import { h } from "../lib/dom.js";
import { moveFocus } from "../lib/focus.js";
import { exchangeName, visibleName } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { openDialog } from "./dialog.js";
import { input } from "./form.js";
import { exchangeHref, queueHref } from "./links.js";
import { muted } from "./values.js";

const shownOfEach = 6;

export function openFinder() {
  const box = input({ type: "search", placeholder: "Part of a name", "aria-label": "Name" });
  const open = new AbortController();

  /** @param {string} list @param {AbortSignal} signal @returns {Promise<Paged<Named>>} */
  const find = (list, signal) =>
    get(list, { page: 1, page_size: shownOfEach, name: box.value.trim(), columns: "name,vhost" }, signal);
  const found = new Live(open.signal, (signal) => Promise.all([find("queues", signal), find("exchanges", signal)]), {
    repeat: false,
  });
  const search = debounce(() => found.refresh());
  box.oninput = search.schedule;

  const dialog = openDialog("Go to", (close) => {
    /** @param {string} href @param {string} name @param {string} kind */
    const result = (href, name, kind) => h("a", { href, onclick: close }, h("span", {}, name), muted(kind));
    const results = found.view(([queues, exchanges]) => [
      queues.items.map(({ vhost, name }) => result(queueHref(vhost, name), visibleName(name), `queue in ${vhost}`)),
      exchanges.items.map(({ vhost, name }) =>
        result(exchangeHref(vhost, name), exchangeName(name), `exchange in ${vhost}`),
      ),
      queues.items.length + exchanges.items.length === 0 && muted("No queue or exchange has that in its name."),
    ]);
    /** @param {KeyboardEvent} event */
    async function onkeydown(event) {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) {
        event.preventDefault();
        moveFocus([box, ...results.querySelectorAll("a")], step);
      } else if (event.key === "Enter" && event.target === box) {
        search.cancel();
        await found.refresh();
        results.querySelector("a")?.click();
      }
    }
    return h("div", { class: "stack tight results", onkeydown }, box, results);
  });
  dialog.addEventListener("close", () => open.abort());
}
