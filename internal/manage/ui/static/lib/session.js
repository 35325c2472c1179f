// Who is logged in. The API enforces the tags; the pages only hide what would be refused.

import { get, post, remove } from "./api.js";
import { forgetSignOn, keepSignedOn } from "./sign_on.js";

/** @typedef {"management" | "policymaker" | "monitoring" | "administrator"} Tag */

export const session = {
  name: "",
  source: "internal",
  /** @type {string[]} */
  tags: [],
};

/** @param {Tag | Tag[]} tags any one of which is enough */
export const may = (tags) =>
  [tags, "administrator"].flat().some((tag) => tag === "management" || session.tags.includes(tag));

export async function resume() {
  const { name, tags, source = "internal", expires_in: secondsLeft } = await get("whoami");
  Object.assign(session, { name, tags, source });
  if (source === "oauth") keepSignedOn(secondsLeft);
}

/** @param {string} username @param {string} password */
export async function logIn(username, password) {
  await post("session", { username, password });
  await resume();
}

export async function logOut() {
  if (session.source === "oauth") await forgetSignOn();
  await remove("session");
}

/** The virtual hosts that the user can see. @returns {Promise<string[]>} */
export async function vhostNames() {
  /** @type {{name: string}[]} */
  const vhosts = await get("vhosts", { columns: "name" });
  return vhosts.map(({ name }) => name);
}
