// Federation links, and the upstreams that they draw from.

import { vhostField } from "../components/choices.js";
import { formDialog } from "../components/dialog.js";
import { field, input, sideBySide } from "../components/form.js";
import { button, card, pageHeader } from "../components/layout.js";
import { buffersAreKept, leftBuffers } from "../components/link-buffers.js";
import { leftoverPolicies, linkDialog, upstreams } from "../components/link-policies.js";
import {
  addresses,
  deleteParameter,
  flowColumns,
  flowTable,
  parseURIs,
  restartButton,
} from "../components/link-status.js";
import { exchangeLink, queueLink } from "../components/links.js";
import { listCard, nameKey, vhostColumn } from "../components/list.js";
import { emptyState } from "../components/states.js";
import { tableEditor } from "../components/table-editor.js";
import { pairs } from "../components/values.js";
import { checkNewName, get, path, put } from "../lib/api.js";
import { reread, withEdits } from "../lib/edits.js";
import { without } from "../lib/json.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";

/** @type {import("../components/table-editor.js").Suggestion[]} */
const options = [
  ["exchange", "text", "if its name differs there"],
  ["max-hops", "number", "1"],
  ["prefetch-count", "number", "messages"],
  ["reconnect-delay", "number", "seconds"],
  ["expires", "number", "milliseconds"],
  ["message-ttl", "number", "milliseconds"],
];

/** @param {Parameter} [upstream] to edit */
function upstreamDialog(upstream) {
  const initial = without(upstream?.value ?? {}, "uri");
  const name = input({ required: true, value: upstream?.name, readonly: upstream !== undefined });
  const vhost = vhostField(upstream?.vhost);
  vhost.control.disabled = upstream !== undefined;
  const uri = input({ required: !upstream, placeholder: "amqp://user:password@host" });
  const rest = tableEditor("Options", { initial, suggestions: options });
  const hint = upstream
    ? "Leave it empty to keep the present one."
    : "Give one for each of the other site's nodes, with spaces between them.";
  formDialog({
    title: upstream ? "Edit upstream" : "New upstream",
    action: "Save",
    fields: [sideBySide(field("Name", name), vhost.element), field("URI", uri, hint), rest.element],
    async submit() {
      const route = upstreams + path`/${vhost.control.value}/${name.value}`;
      if (!upstream) await checkNewName(route, name.value);
      const edited = Object.assign(rest.read(), { uri: parseURIs(uri.value) || undefined });
      await put(route, { value: withEdits(initial, edited, upstream ? (await reread(route)).value : {}) });
      return upstream ? `Saved “${name.value}”.` : `Saved “${name.value}”. Now link an exchange to it.`;
    },
  });
}

/** @type {import("../components/table.js").Column<Parameter>[]} */
const upstreamColumns = [
  { label: "Name", sort: "name", cell: (u) => u.name },
  vhostColumn,
  { label: "URI", cell: (u) => addresses(u.value.uri) },
  {
    label: "Options",
    cell: (u) => pairs(without(u.value, "uri")),
  },
  {
    label: "",
    cell: (u) => [
      button("Link an exchange", () => linkDialog(u), "quiet"),
      button("Edit", () => upstreamDialog(u), "quiet"),
      button(
        "Delete",
        () => deleteParameter(u, "upstream", `Its links end, and the policies that name it stay. ${buffersAreKept}`),
        "quiet danger",
      ),
    ],
  },
];

/** @type {import("../components/table.js").Column<FederationLink>[]} */
const linkColumns = [
  {
    label: "Exchange or queue",
    cell: (l) => (l.queue === undefined ? exchangeLink(l.vhost, l.exchange ?? "") : queueLink(l.vhost, l.queue)),
  },
  vhostColumn,
  {
    label: "Upstream",
    cell: (l) => {
      const source = l.upstream_queue ?? l.upstream_exchange;
      return l.upstream + (source === (l.queue ?? l.exchange) ? "" : `, from ${source}`);
    },
  },
  ...flowColumns,
  {
    label: "",
    cell: (l) =>
      may("monitoring") && l.node && restartButton(path`federation-links/vhost/${l.vhost}/${l.id}/${l.node}/restart`),
  },
];

/** @param {AbortSignal} signal */
function linksCard(signal) {
  /** @type {Live<FederationLink[]>} */
  const links = new Live(signal, (request) => get("federation-links", {}, request));
  const none = () =>
    emptyState(
      "No links",
      "A link brings messages from an exchange at another site. Add an upstream, then link an exchange to it.",
    );
  return card(
    "Links",
    links.view((all) => (all.length > 0 ? flowTable("link", linkColumns, all, (l) => `${l.id} ${l.vhost}`) : none())),
  );
}

/** @param {AbortSignal} signal */
export const federationPage = (signal) => [
  pageHeader("Federation", {
    actions: may("policymaker") && button("New upstream", () => upstreamDialog(), "primary"),
  }),
  leftoverPolicies(signal),
  linksCard(signal),
  leftBuffers(signal, "federation"),
  may("policymaker") &&
    listCard(signal, "Upstreams", {
      noun: "upstream",
      route: () => upstreams,
      columns: upstreamColumns,
      key: nameKey,
      empty: "Name another Warren or RabbitMQ with New upstream.",
    }),
];
