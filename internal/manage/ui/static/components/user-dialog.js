import { path, put, refuseIfTaken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href, navigate } from "../lib/router.js";
import { formDialog } from "./dialog.js";
import { checkbox, field, input } from "./form.js";
import { muted } from "./values.js";

/** @type {Record<string, string>} */
const tagMeanings = {
  management: "uses this UI, in their own virtual hosts",
  policymaker: "also sets policies",
  monitoring: "also sees nodes and everyone's connections",
  administrator: "does everything",
};

/** @param {User} [user] to edit */
export function userDialog(user) {
  const name = input({ required: true });
  const password = input({ type: "password", required: !user, autocomplete: "new-password" });
  const tags = [...new Set([...Object.keys(tagMeanings), ...(user?.tags ?? [])])].map((tag) => ({
    tag,
    ...checkbox(tag, user?.tags.includes(tag)),
  }));
  for (const { tag, element } of tags) element.append(muted(tagMeanings[tag]));
  formDialog({
    title: user ? `Edit ${user.name}` : "New user",
    action: user ? "Save" : "Create",
    fields: [
      !user && field("Name", name),
      field("Password", password, user && "Leave it empty to keep the present one."),
      h(
        "fieldset",
        { class: "field" },
        h("legend", {}, "Tags"),
        tags.map(({ element }) => element),
        h("small", {}, "Applications need no tag."),
      ),
    ],
    async submit() {
      if (!user) await refuseIfTaken(path`users/${name.value}`, name.value);
      const secret = password.value
        ? { password: password.value }
        : { password_hash: user?.password_hash, hashing_algorithm: user?.hashing_algorithm };
      await put(path`users/${user?.name ?? name.value}`, {
        ...secret,
        tags: tags.filter(({ box }) => box.checked).map(({ tag }) => tag),
      });
      if (user) return `Saved “${user.name}”.`;
      navigate(href(["users", name.value]));
      return `Created “${name.value}”. Now grant a permission.`;
    },
  });
}
