// The frame around every page: the menu, the user, and the warning of an outage.

import { messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { href, query } from "../lib/router.js";
import { logOut, may, session } from "../lib/session.js";
import { currentTheme, nextTheme } from "../lib/theme.js";
import { openFinder } from "./finder.js";
import { showShortcuts } from "./keyboard.js";
import { button } from "./layout.js";
import { link } from "./links.js";
import { notice } from "./states.js";
import { toast, toasts } from "./toast.js";

const outage = h("div", { class: "outage", role: "alert" });

/** @param {import("../lib/api.js").ApiError | undefined} trouble */
export function showOutage(trouble) {
  const advice = " What is greyed out is out of date. The page keeps trying; any other node shows the same cluster. ";
  const nodes = trouble?.status === 503 && may("monitoring") && link(href(["nodes"]), "See which nodes answer");
  patch(outage, trouble && notice("warn", h("strong", {}, trouble.message), advice, nodes));
}

export const brand = () =>
  h("a", { class: "brand", href: href([]) }, h("img", { src: "ui/icon.svg", alt: "" }), "Warren");

/** @param {Page[]} pages */
function menu(pages) {
  const section = location.hash.split(/[/?]/)[1] ?? "";
  const listed = pages.filter((page) => page.menu && may(page.needs ?? "management"));
  /** @param {Page} page */
  const entry = ({ path, menu }) =>
    h("a", { href: href([path], { vhost: query("vhost") }), "aria-current": path === section && "page" }, menu?.label);
  return [...Map.groupBy(listed, (page) => page.menu?.group)].map(([group, members]) =>
    h("div", {}, h("h3", {}, group), members.map(entry)),
  );
}

/** @param {Page[]} pages @param {() => void} onLoggedOut */
export function shell(pages, onLoggedOut) {
  const nav = h("nav", { "aria-label": "Pages" });
  const main = h("main", { tabindex: -1 });
  const drawMenu = () => patch(nav, menu(pages));
  const leave = () => logOut().then(onLoggedOut, (error) => toast(`Still logged in. ${messageOf(error)}`));
  const theme = button(
    `Theme: ${currentTheme()}`,
    () => {
      nextTheme();
      theme.textContent = `Theme: ${currentTheme()}`;
    },
    "quiet",
  );

  // On a narrow screen the menu is folded away behind this.
  const unfold = button("Menu", () => (unfold.ariaExpanded = String(unfold.ariaExpanded !== "true")), "unfold");

  const sidebar = h(
    "aside",
    { class: "sidebar" },
    button("Skip to content", () => main.focus(), "skip"),
    brand(),
    unfold,
    h(
      "button",
      { type: "button", onclick: openFinder },
      h("span", { class: "muted" }, "Go to…"),
      h("kbd", {}, "Ctrl K"),
    ),
    nav,
    h(
      "footer",
      {},
      h(
        "div",
        { class: "row" },
        h("strong", { title: session.tags.join(", ") }, session.name),
        button("Log out", leave, "quiet"),
      ),
      h(
        "div",
        {},
        theme,
        button("Keys", () => showShortcuts(pages), "quiet"),
      ),
    ),
  );
  // The menu carries the chosen virtual host from list to list.
  main.onchange = drawMenu;

  return {
    element: h("div", { class: "shell" }, sidebar, h("div", {}, outage, main), toasts),
    /** @param {Node} page */
    show(page) {
      drawMenu();
      unfold.ariaExpanded = "false";
      main.replaceChildren(page);
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}
