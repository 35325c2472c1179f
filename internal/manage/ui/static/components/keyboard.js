import { h } from "../lib/dom.js";
import { moveFocus } from "../lib/focus.js";
import { href, navigate, query } from "../lib/router.js";
import { may } from "../lib/session.js";
import { openDialog } from "./dialog.js";
import { openFinder } from "./finder.js";
import { button, facts, row, stack } from "./layout.js";

/** @param {Page[]} pages */
const reachable = (pages) => pages.filter((page) => page.menu?.key && may(page.needs ?? "management"));

/** @param {Page[]} pages */
export function showShortcuts(pages) {
  const keys = [
    ["/", "Search this list"],
    ["Ctrl K", "Go to a queue or an exchange"],
    ["j", "Next row"],
    ["k", "Previous row"],
    ["Esc", "Close a dialog"],
    ...reachable(pages).map(({ menu }) => [`g ${menu?.key}`, menu?.label]),
  ];
  openDialog("Keyboard", (close) =>
    stack(facts(keys.map(([key, effect]) => [h("kbd", {}, key), effect])), row(button("Close", close))),
  );
}

/** @param {number} step */
function moveAlongRows(step) {
  const rows = [...document.querySelectorAll("main tbody tr, main .message")];
  moveFocus(
    rows.flatMap((line) => line.querySelector("summary, a, button") ?? []),
    step,
  );
}

function search() {
  const box = document.querySelector("main input[type=search]");
  if (!(box instanceof HTMLInputElement)) return openFinder();
  box.focus();
  box.select();
}

/** @param {Page[]} pages @param {() => boolean} enabled */
export function listenForKeys(pages, enabled) {
  let previous = "";

  /** @param {KeyboardEvent} event @returns {(() => void) | undefined} */
  function actionFor({ key, ctrlKey, metaKey, altKey, target }) {
    if (ctrlKey || metaKey || altKey) return key === "k" && !altKey ? openFinder : undefined;
    if (target instanceof HTMLInputElement && target.type === "search" && key === "ArrowDown")
      return () => moveAlongRows(1);
    if (target instanceof Element && target.matches("input, select, textarea")) return undefined;
    const page = previous === "g" && reachable(pages).find(({ menu }) => menu?.key === key);
    previous = key;
    if (page) return () => navigate(href([page.path], { vhost: query("vhost") }));
    return { "/": search, "?": () => showShortcuts(pages), j: () => moveAlongRows(1), k: () => moveAlongRows(-1) }[key];
  }

  addEventListener("keydown", (event) => {
    const action = enabled() && !document.querySelector("dialog") && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
