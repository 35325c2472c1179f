import { bindDialog, bindingKey, destinationColumn, ruleColumns, sourceColumn } from "../components/bindings.js";
import { button, pageHeader } from "../components/layout.js";
import { searchableList, vhostColumn } from "../components/list.js";
import { inVHost } from "../lib/api.js";

/** @param {AbortSignal} signal */
export const bindingsPage = (signal) => [
  pageHeader("Bindings", { actions: button("New binding", () => bindDialog(), "primary") }),
  searchableList(signal, {
    noun: "binding",
    route: (vhost) => inVHost("bindings", vhost),
    byVHost: true,
    columns: [sourceColumn, destinationColumn, vhostColumn, ...ruleColumns],
    key: bindingKey,
    empty: "Create a queue, then bind it to an exchange with New binding.",
  }),
];
