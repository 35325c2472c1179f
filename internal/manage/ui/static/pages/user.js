import { confirmDialog, openAfter } from "../components/dialog.js";
import { button, card, facts, padded, pageHeader } from "../components/layout.js";
import { breadcrumb } from "../components/links.js";
import { permissionCards } from "../components/permissions.js";
import { userDialog } from "../components/user-dialog.js";
import { pairs } from "../components/values.js";
import { get, path, remove } from "../lib/api.js";
import { Live } from "../lib/live.js";
import { href, navigate } from "../lib/router.js";
import { session } from "../lib/session.js";

/** @param {string} name */
function deleteUser(name) {
  const self = name === session.name;
  confirmDialog({
    title: `Delete ${name}?`,
    consequence: `Their permissions go too, and their connections are closed.${self ? " This is you: you will be locked out." : ""}`,
    action: "Delete",
    retype: self ? name : undefined,
    async submit() {
      await remove(path`users/${name}`);
      navigate(href(["users"]));
      return `Deleted “${name}”.`;
    },
  });
}

/** @param {User} user */
const details = (user) =>
  padded(
    facts([
      ["Tags", user.tags.join(", ") || "none, so no access to this UI"],
      ["Password", user.password_hash ? "set" : "none"],
      ["Limits", pairs(user.limits) ?? "none"],
    ]),
  );

/** @param {AbortSignal} signal @param {string} name */
export function userPage(signal, name) {
  /** @type {Live<User>} */
  const user = new Live(signal, (request) => get(path`users/${name}`, {}, request));
  const actions = user.view(
    () => [
      button("Edit", () => openAfter(get(path`users/${name}`), userDialog)),
      button("Delete", () => deleteUser(name), "danger"),
    ],
    { quiet: true },
  );
  return [
    pageHeader(name, { above: breadcrumb("Users", "users"), actions }),
    user.whenLoaded(() => [card("Details", user.view(details)), permissionCards(signal, { user: name })]),
  ];
}
