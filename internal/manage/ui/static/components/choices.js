// Inputs whose choices come from the cluster.

import { get, inVHost } from "../lib/api.js";
import { debounce } from "../lib/debounce.js";
import { h, patch } from "../lib/dom.js";
import { visibleName } from "../lib/format.js";
import { query } from "../lib/router.js";
import { vhostNames } from "../lib/session.js";
import { field, input, select } from "./form.js";

const suggested = 20;

// Without its choices an input still works, and the shell reports an outage.
const ignore = () => {};

/**
 * @param {string} chosen
 * @param {{all?: boolean}} [options] `all` adds the empty choice; without it, an unknown host gives way to the first
 */
export function vhostSelect(chosen, { all = false } = {}) {
  const element = select(
    [...(all ? [/** @type {[string, string]} */ (["", "All virtual hosts"])] : []), ...(chosen ? [chosen] : [])],
    chosen,
  );
  element.ariaLabel = "Virtual host";
  void vhostNames().then((names) => {
    const before = element.value;
    const listed = all && before ? [...new Set([...names, before])] : names;
    element.length = all ? 1 : 0;
    for (const name of listed) element.add(new Option(visibleName(name), name, false, name === before));
    if (element.value !== before) element.dispatchEvent(new Event("change"));
  }, ignore);
  return element;
}

/** The field of a form that makes something in a virtual host. */
export function vhostField(chosen = query("vhost") || "/") {
  const control = vhostSelect(chosen);
  control.required = true;
  return { control, element: field("Virtual host", control) };
}

/**
 * A text field that suggests names as they are typed, as there may be too many for a menu.
 * @param {string} label
 * @param {() => [list: string, vhost: string]} source
 * @param {import("../lib/dom.js").Attributes} [attributes]
 */
export function nameField(label, source, attributes = {}) {
  const control = input(attributes);
  const element = field(label, control);
  const options = h("datalist", { id: `${control.id}-options` });
  control.setAttribute("list", options.id);
  element.append(options);
  const suggest = debounce(() =>
    get(inVHost(...source()), { page: 1, page_size: suggested, name: control.value, columns: "name" }).then(
      (/** @type {Paged<Named>} */ { items }) =>
        patch(
          options,
          items.map(({ name }) => name && h("option", { value: name })),
        ),
      ignore,
    ),
  );
  control.onfocus = control.oninput = suggest.schedule;
  return { control, element };
}
