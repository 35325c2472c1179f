// Single sign-on. The node talks to the provider and keeps the tokens in cookies that no script can read.

import { get, isOutage, post, remove } from "./api.js";

/** The provider sends the browser back here. */
const page = location.origin + location.pathname.replace(/index\.html$/, "");

const returnKey = "warren-sign-on-return";

/** @type {ReturnType<typeof setTimeout> | undefined} */
let renewal;

/** @returns {Promise<boolean>} */
export const offersSignOn = async () => (await get("oauth")).enabled;

/** Leaves for the provider's login page. */
export async function beginSignOn() {
  const { url } = await post("oauth/begin", { page });
  sessionStorage.setItem(returnKey, location.hash);
  location.assign(url);
}

/** Does nothing unless the browser has just come back from the provider. */
export async function finishSignOn() {
  const answer = new URLSearchParams(location.search);
  const hash = sessionStorage.getItem(returnKey);
  if (hash === null || !answer.has("state")) return;
  sessionStorage.removeItem(returnKey);
  history.replaceState(null, "", page + hash);
  if (answer.has("error"))
    throw new Error(`The provider refused the login: ${answer.get("error_description") ?? answer.get("error")}`);
  await post("oauth/finish", { page, state: answer.get("state"), code: answer.get("code") });
}

/**
 * Renews the session before it ends. Chance keeps two tabs from using one refresh token at once.
 * @param {number} secondsLeft
 */
export function keepSignedOn(secondsLeft) {
  clearTimeout(renewal);
  if (secondsLeft < 1) return;
  const wait = secondsLeft * (0.4 + 0.3 * Math.random());
  renewal = setTimeout(async () => {
    try {
      keepSignedOn((await post("oauth/renew", {})).expires_in);
    } catch (error) {
      if (isOutage(error)) keepSignedOn(secondsLeft - wait);
    }
  }, wait * 1000);
}

export async function forgetSignOn() {
  clearTimeout(renewal);
  await remove("oauth/renew");
}
