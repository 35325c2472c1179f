import { checkNewName, path, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { reread } from "../lib/edits.js";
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
      const route = path`users/${user?.name ?? name.value}`;
      if (!user) await checkNewName(route, name.value);
      /** @type {Set<string>} */
      const wanted = new Set(user && (await reread(route)).tags);
      for (const { tag, box } of tags.filter(({ box }) => box.checked !== box.defaultChecked)) {
        if (box.checked) wanted.add(tag);
        else wanted.delete(tag);
      }
      // Without a password, the API keeps the one that the user has at that moment.
      await put(route, { password: password.value || undefined, tags: [...wanted] });
      if (user) return `Saved “${user.name}”.`;
      navigate(href(["users", name.value]));
      return `Created “${name.value}”. Now grant a permission.`;
    },
  });
}
