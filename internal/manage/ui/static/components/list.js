// A list that the node pages, sorts and filters, so that its length does not matter.

import { ApiError, get } from "../lib/api.js";
import { debounce } from "../lib/debounce.js";
import { h } from "../lib/dom.js";
import { count, nouns, plural, visibleName } from "../lib/format.js";
import { Live, refreshAll } from "../lib/live.js";
import { query, setQuery } from "../lib/router.js";
import { vhostSelect } from "./choices.js";
import { checkbox, input } from "./form.js";
import { card, panel, row } from "./layout.js";
import { emptyState } from "./states.js";
import { pager, table } from "./table.js";

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {string} noun in the singular
 * @property {(vhost: string) => string} route the host is empty for all
 * @property {import("./table.js").Column<T>[]} columns
 * @property {(item: T) => string} key
 * @property {Child} empty what to do when there are none
 * @property {string} [fields] the only API fields to fetch
 */

/**
 * @template T
 * @param {AbortSignal} signal
 * @param {ListOptions<T>} options
 * @param {{pageSize: number, read: (name: string) => string, write: (changes: import("../lib/router.js").Query) => void}} state
 */
function pagedTable(signal, { noun, route, columns, key, empty, fields }, { pageSize, read, write }) {
  /** @param {AbortSignal} request @returns {Promise<Paged<T>>} */
  async function load(request) {
    const page = Number(read("page")) || 1;
    const filter = { name: read("q").trim(), use_regex: read("regex") && "true", search: "true" };
    const order = { sort: read("sort"), sort_reverse: read("desc") && "true" };
    try {
      return await get(
        route(read("vhost")),
        { page, page_size: pageSize, columns: fields, ...filter, ...order },
        request,
      );
    } catch (error) {
      if (page === 1 || request.aborted || !(error instanceof ApiError && error.status === 400)) throw error;
      write({ page: "" }); // the list has shrunk
      return load(request);
    }
  }
  const live = new Live(signal, load);

  /** @param {import("../lib/router.js").Query} changes */
  function change(changes) {
    if (signal.aborted) return;
    write({ page: "", ...changes });
    void live.refresh();
  }

  const view = live.view(({ items, page, page_count, filtered_count, total_count }) => {
    if (total_count === 0) return emptyState(`No ${nouns(noun)}`, empty);
    if (filtered_count === 0)
      return emptyState("Nothing matches", `Clear the search to see ${plural(total_count, noun)}.`);
    const first = (page - 1) * pageSize + 1;
    const range = page_count > 1 ? `${count(first)}–${count(first + items.length - 1)} of ` : "";
    const summary =
      range + plural(filtered_count, noun) + (filtered_count < total_count ? `, out of ${count(total_count)}` : "");
    /** @type {import("./table.js").Sorting} */
    const sorting = {
      field: read("sort"),
      descending: read("desc") !== "",
      choose: (sort, desc) => change({ sort, desc: desc ? 1 : "" }),
    };
    return [
      table(columns, items, { key, sorting }),
      pager(summary, page, page_count, (to) => change({ page: to > 1 ? to : "" })),
    ];
  });
  return { view, change };
}

/**
 * A page's main list. Its search, order and page are kept in the address.
 * @template T
 * @param {AbortSignal} signal
 * @param {ListOptions<T> & {byVHost?: boolean}} options
 */
export function searchableList(signal, options) {
  const { view, change } = pagedTable(signal, options, { pageSize: 50, read: query, write: setQuery });
  const label = `Search ${nouns(options.noun)}`;
  const search = input({ type: "search", value: query("q"), placeholder: label, "aria-label": label });
  const regex = checkbox("Regex", query("regex") !== "");
  const filter = () => change({ q: search.value, regex: regex.box.checked ? 1 : "" });
  search.oninput = debounce(filter).schedule;
  regex.box.onchange = filter;

  const vhost = options.byVHost && vhostSelect(query("vhost"), { all: true });
  if (vhost) {
    vhost.onchange = () => {
      change({ vhost: vhost.value });
      refreshAll(); // the page's other lists follow it too
    };
  }
  return [h("search", {}, row(search, vhost, regex.element)), panel(view)];
}

/**
 * A list on an object's page.
 * @template T
 * @param {AbortSignal} signal
 * @param {string} title
 * @param {ListOptions<T> & {actions?: Child, byVHost?: boolean}} options `byVHost` follows the page's filter
 */
export function listCard(signal, title, options) {
  /** @type {import("../lib/router.js").Query} */
  const state = {};
  const { view } = pagedTable(signal, options, {
    pageSize: 20,
    read: (name) => (name === "vhost" && options.byVHost ? query(name) : String(state[name] ?? "")),
    write: (changes) => void Object.assign(state, changes),
  });
  return card(title, view, options.actions);
}

/** The column that every list across virtual hosts has. @type {import("./table.js").Column<{vhost: string}>} */
export const vhostColumn = {
  label: "Virtual host",
  sort: "vhost",
  cell: ({ vhost }) => h("span", { class: "muted" }, visibleName(vhost)),
};

/** @param {{name: string, vhost?: string}} object */
export const nameKey = ({ vhost, name }) => JSON.stringify([vhost, name]);
