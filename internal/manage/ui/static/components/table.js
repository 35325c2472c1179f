import { h } from "../lib/dom.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} label empty for a column of actions
 * @property {(item: T) => Child} cell
 * @property {string} [sort] the API field to sort by
 * @property {boolean} [numeric]
 */

/** @typedef {{field: string, descending: boolean, choose: (field: string, descending: boolean) => void}} Sorting */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 * @param {{key?: (item: T) => string, sorting?: Sorting}} [options] `key` lets a row keep focus when it moves
 */
export function table(columns, items, { key, sorting } = {}) {
  /** @param {T} item */
  const line = (item) =>
    h(
      "tr",
      { "data-key": key?.(item) },
      columns.map((column) => h("td", { class: cellClass(column) }, column.cell(item))),
    );
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      columns.map((column) => heading(column, sorting)),
    ),
  );
  return h("div", { class: "scroll" }, h("table", {}, head, h("tbody", {}, items.map(line))));
}

/** @template T @param {Column<T>} column */
const cellClass = ({ label, numeric }) => (label ? numeric && "numeric" : "numeric actions");

/** @template T @param {Column<T>} column @param {Sorting | undefined} sorting */
function heading(column, sorting) {
  const { label, sort, numeric = false } = column;
  const attributes = { scope: "col", class: cellClass(column) };
  if (!sort || !sorting) return h("th", attributes, label || h("span", { class: "unseen" }, "Actions"));
  const active = sorting.field === sort;
  const onclick = () => sorting.choose(sort, active ? !sorting.descending : numeric);
  const direction = sorting.descending ? "descending" : "ascending";
  return h("th", { ...attributes, "aria-sort": active && direction }, h("button", { type: "button", onclick }, label));
}

/** @param {string} summary @param {number} page from 1 @param {number} pages @param {(page: number) => void} turn */
export function pager(summary, page, pages, turn) {
  /** Not `disabled`, which would drop the focus on reaching the end. @param {string} label @param {number} to */
  const step = (label, to) => {
    const possible = to >= 1 && to <= pages && to !== page;
    const onclick = () => void (possible && turn(to));
    return h("button", { type: "button", class: "quiet", "aria-disabled": String(!possible), onclick }, label);
  };
  const steps = [step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", pages)];
  return h("div", { class: "pager row" }, summary, pages > 1 && h("span", { class: "push" }, steps));
}
