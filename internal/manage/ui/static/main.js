// Starts the UI: the login page, or the shell with the page that the address names.

import { closeDialogs } from "./components/dialog.js";
import { listenForKeys } from "./components/keyboard.js";
import { stack } from "./components/layout.js";
import { shell, showOutage } from "./components/shell.js";
import { emptyState, errorState } from "./components/states.js";
import { isOutage, messageOf, watchers } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { notLoggedIn } from "./lib/reasons.js";
import { match } from "./lib/router.js";
import { may, resume } from "./lib/session.js";
import { finishSignOn } from "./lib/sign_on.js";
import { applyTheme } from "./lib/theme.js";
import { pages } from "./pages/index.js";
import { loginPage } from "./pages/login.js";

const retryMillis = 2000;

/** Ends when its page is left. */
let visit = new AbortController();

/** @type {ReturnType<typeof shell> | undefined} */
let frame;

function leave() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
}

/** @returns {Child} */
function currentPage() {
  for (const page of pages) {
    const params = match(page.path);
    if (!params) continue;
    if (page.needs && !may(page.needs))
      return emptyState(
        "Not allowed",
        `This page needs the ${[page.needs].flat().join(" or ")} tag. Ask an administrator for it.`,
      );
    return page.render(visit.signal, ...params);
  }
  return emptyState("No such page", "Check the address, or choose a page from the menu.");
}

function openPage() {
  if (!frame) return;
  leave();
  document.title = "Warren";
  frame.show(stack(currentPage()));
}

function enter() {
  frame = shell(pages, () => showLogin());
  document.body.replaceChildren(frame.element);
  openPage();
}

/** @param {string} [reason] */
function showLogin(reason) {
  leave();
  frame = undefined;
  document.body.replaceChildren(loginPage(enter, reason));
  document.querySelector("input")?.focus();
}

async function start() {
  try {
    await finishSignOn();
  } catch (error) {
    return showLogin(messageOf(error));
  }
  try {
    await resume();
    enter();
  } catch (error) {
    if (!isOutage(error)) return showLogin(messageOf(error) === notLoggedIn ? undefined : messageOf(error));
    document.body.replaceChildren(h("main", { class: "login" }, errorState(error)));
    setTimeout(start, retryMillis);
  }
}

watchers.outage = showOutage;
// A browser drops the cookie when it expires, so the node cannot always tell why.
watchers.loggedOut = ({ message }) =>
  frame && showLogin(message === notLoggedIn ? "The session has ended: it expired, or was logged out." : message);
addEventListener("hashchange", openPage);
listenForKeys(pages, () => frame !== undefined);
applyTheme();
void start();
