// Federation links, and the upstreams that they draw from.

import { nameField, vhostField } from "../components/choices.js";
import { formDialog } from "../components/dialog.js";
import { field, input, sideBySide } from "../components/form.js";
import { button, card, pageHeader } from "../components/layout.js";
import {
  addresses,
  deleteParameter,
  flowColumns,
  flowTable,
  parseURIs,
  restartButton,
} from "../components/link-status.js";
import { exchangeLink } from "../components/links.js";
import { listCard, nameKey, vhostColumn } from "../components/list.js";
import { emptyState } from "../components/states.js";
import { tableEditor } from "../components/table-editor.js";
import { pairs } from "../components/values.js";
import { get, path, put, refuseIfTaken } from "../lib/api.js";
import { Live } from "../lib/live.js";
import { may } from "../lib/session.js";

const upstreams = "parameters/federation-upstream";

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
  const { uri: present, ...initial } = upstream?.value ?? {};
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
      if (!upstream) await refuseIfTaken(route, name.value);
      await put(route, { value: { ...rest.read(), uri: parseURIs(uri.value) || present } });
      return upstream ? `Saved “${name.value}”.` : `Saved “${name.value}”. Now link an exchange to it.`;
    },
  });
}

/** @param {Parameter} upstream */
function linkDialog({ vhost, name: upstream }) {
  const exchange = nameField("Exchange", () => ["exchanges", vhost], { required: true });
  formDialog({
    title: `Link an exchange to ${upstream}`,
    action: "Link",
    fields: [
      exchange.element,
      "It will also get what is published to the upstream's exchange. This adds a policy; delete that to end the link.",
    ],
    async submit() {
      const name = exchange.control.value;
      /** @type {Exchange} */
      const { policy, internal } = await get(path`exchanges/${vhost}/${name}`).catch((error) => {
        throw error.status === 404
          ? new Error(`There is no exchange “${name}” in “${vhost}”. Create it first.`)
          : error;
      });
      if (internal || name === "amq.default")
        throw new Error("The default exchange and internal exchanges cannot be linked.");
      // Only one policy applies to an exchange, so a second would displace the first or do nothing.
      if (policy)
        throw new Error(
          `The policy “${policy}” applies to this exchange. Add federation-upstream to that policy instead.`,
        );
      const route = path`policies/${vhost}/${`federate-${name}`}`;
      await refuseIfTaken(route, `federate-${name}`);
      const pattern = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
      await put(route, { pattern, "apply-to": "exchanges", definition: { "federation-upstream": upstream } });
      return `Linked “${name}” to “${upstream}”.`;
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
    cell: (u) => pairs(Object.fromEntries(Object.entries(u.value).filter(([key]) => key !== "uri"))),
  },
  {
    label: "",
    cell: (u) => [
      button("Link an exchange", () => linkDialog(u), "quiet"),
      button("Edit", () => upstreamDialog(u), "quiet"),
      button(
        "Delete",
        () =>
          deleteParameter(
            u,
            "upstream",
            "Its links end, and messages that wait for them at the other site may be dropped.",
          ),
        "quiet danger",
      ),
    ],
  },
];

/** @type {import("../components/table.js").Column<FederationLink>[]} */
const linkColumns = [
  { label: "Exchange", cell: (l) => exchangeLink(l.vhost, l.exchange) },
  vhostColumn,
  {
    label: "Upstream",
    cell: (l) => l.upstream + (l.upstream_exchange === l.exchange ? "" : `, from ${l.upstream_exchange}`),
  },
  ...flowColumns,
  {
    label: "",
    cell: (l) => l.node && restartButton(path`federation-links/vhost/${l.vhost}/${l.id}/${l.node}/restart`),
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
  may("monitoring") && linksCard(signal),
  may("policymaker") &&
    listCard(signal, "Upstreams", {
      noun: "upstream",
      route: () => upstreams,
      columns: upstreamColumns,
      key: nameKey,
      empty: "Name another Warren or RabbitMQ with New upstream.",
    }),
];
