import { button, pageHeader } from "../components/layout.js";
import { userLink } from "../components/links.js";
import { nameKey, searchableList } from "../components/list.js";
import { userDialog } from "../components/user-dialog.js";
import { badge, badges, muted, pairs } from "../components/values.js";

/** @type {import("../components/table.js").Column<User>[]} */
const columns = [
  { label: "Name", sort: "name", cell: (user) => userLink(user.name) },
  { label: "Tags", cell: (user) => badges(user.tags.map((tag) => badge(tag))) },
  { label: "Password", cell: (user) => (user.password_hash ? "set" : muted("none")) },
  { label: "Limits", cell: (user) => pairs(user.limits) },
];

/** @param {AbortSignal} signal */
export const usersPage = (signal) => [
  pageHeader("Users", { actions: button("New user", () => userDialog(), "primary") }),
  searchableList(signal, {
    noun: "user",
    route: () => "users",
    columns,
    key: nameKey,
    empty: "Create one with New user.",
  }),
];
