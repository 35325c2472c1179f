// What federation links and shovels have in common: their state, and the parameters that define them.

import { messageOf, path, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { refreshAll } from "../lib/live.js";
import { query, setQuery } from "../lib/router.js";
import { confirmDialog } from "./dialog.js";
import { button } from "./layout.js";
import { pager, table } from "./table.js";
import { toast } from "./toast.js";
import { badge, code, count, muted } from "./values.js";

const pageSize = 50;

/** @param {Flow} flow */
const stateOf = (flow) => flow.status ?? flow.state ?? "";

/** @type {Record<string, Tone>} */
const tones = { running: "good", starting: "warn" };

/** @param {Flow} flow */
function lastError(flow) {
  const current = flow.error ?? flow.reason;
  if (current) return h("span", { class: "bad" }, current);
  return flow.last_error && h("span", { class: "warn" }, `${flow.last_error} (${flow.last_error_at} UTC)`);
}

/** @type {import("./table.js").Column<Flow>[]} */
export const flowColumns = [
  { label: "State", cell: (flow) => badge(stateOf(flow), tones[stateOf(flow)] ?? "bad", `Since ${flow.timestamp}`) },
  { label: "Last error", cell: lastError },
  { label: "Node", cell: (flow) => muted(flow.node) },
  { label: "Rate", numeric: true, cell: (flow) => (flow.rate ? format.rate(flow.rate) : muted("0/s")) },
  { label: "Backlog", numeric: true, cell: (flow) => count(flow.backlog) },
];

/**
 * Those in trouble come first.
 * @template {Flow} T
 * @param {string} noun @param {import("./table.js").Column<T>[]} columns @param {T[]} flows @param {(flow: T) => string} key
 */
export function flowTable(noun, columns, flows, key) {
  const pages = Math.ceil(flows.length / pageSize);
  const page = Math.min(pages, Math.max(1, parseInt(query("page")) || 1));
  const ordered = flows.toSorted((a, b) => Number(stateOf(a) === "running") - Number(stateOf(b) === "running"));
  /** @param {number} to */
  function turn(to) {
    setQuery({ page: to });
    refreshAll();
  }
  return [
    table(columns, ordered.slice((page - 1) * pageSize, page * pageSize), { key }),
    pager(format.plural(flows.length, noun), page, pages, turn),
  ];
}

/** @param {string} route */
export const restartButton = (route) =>
  button(
    "Restart",
    () =>
      remove(route)
        .then(
          () => toast("Restarting."),
          (error) => toast(messageOf(error)),
        )
        .then(refreshAll),
    "quiet",
  );

/** A parameter's URIs without the login and the query, either of which may hold a password. @param {unknown} uris */
export const addresses = (uris) =>
  h(
    "div",
    { class: "pairs" },
    [uris].flat().map((uri) =>
      code(
        String(uri)
          .replace(/\?.*/s, "")
          .replace(/\/\/.*@/s, "//"),
      ),
    ),
  );

/** One URI, or several with spaces between them. @param {string} text */
export function parseURIs(text) {
  const uris = text.trim().split(/\s+/);
  return uris.length === 1 ? uris[0] : uris;
}

/** @param {Parameter} parameter @param {string} noun @param {string} consequence */
export function deleteParameter({ component, vhost, name }, noun, consequence) {
  confirmDialog({
    title: `Delete the ${noun} ${name}?`,
    consequence,
    action: "Delete",
    submit: () => remove(path`parameters/${component}/${vhost}/${name}`).then(() => `Deleted “${name}”.`),
  });
}
