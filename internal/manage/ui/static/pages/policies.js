import { vhostField } from "../components/choices.js";
import { confirmDialog, formDialog, openAfter } from "../components/dialog.js";
import { forecastView, withForecast } from "../components/forecast.js";
import { field, input, select, sideBySide } from "../components/form.js";
import { button, pageHeader } from "../components/layout.js";
import { buffersAreKept } from "../components/link-buffers.js";
import { listCard, nameKey, searchableList, vhostColumn } from "../components/list.js";
import { backlogAdvice, queueArguments } from "../components/queues.js";
import { tableEditor } from "../components/table-editor.js";
import { code, muted, pairs } from "../components/values.js";
import { checkNewName, inVHost, path, post, put, remove } from "../lib/api.js";
import { reread, withEdits } from "../lib/edits.js";
import { visibleName } from "../lib/format.js";
import { may } from "../lib/session.js";

/** @typedef {import("../components/table-editor.js").Suggestion} Suggestion */
/** @typedef {{noun: string, route: string, editor: import("../lib/session.js").Tag, targets: string[], keys: Suggestion[]}} Kind */

/** The queue arguments that a policy can set, under their names there. @param {RegExp} allowed @returns {Suggestion[]} */
const queueKeys = (allowed) =>
  queueArguments.filter(([name]) => allowed.test(name)).map(([name, type, example]) => [name.slice(2), type, example]);

const queueTargets = ["queues", "classic_queues", "quorum_queues", "streams"];

/** @type {Kind} */
const ordinary = {
  noun: "policy",
  route: "policies",
  editor: "policymaker",
  targets: ["all", "exchanges", ...queueTargets],
  keys: [
    ...queueKeys(/ttl|expires|length|overflow|dead-letter|limit|retry|dedup|cache|max-age/),
    ["alternate-exchange", "text", "an exchange"],
    ["federation-upstream", "text", "an upstream"],
  ],
};

/** @type {Kind} */
const operator = {
  noun: "operator policy",
  route: "operator-policies",
  editor: "administrator",
  targets: queueTargets,
  keys: queueKeys(/message-ttl|expires|length|limit/),
};

/** @param {Kind} kind @param {Policy} [policy] */
function edit(kind, policy) {
  const name = input({ required: true, value: policy?.name, readonly: policy !== undefined });
  const vhost = vhostField(policy?.vhost);
  vhost.control.disabled = policy !== undefined;
  const pattern = input({ required: true, value: policy?.pattern, placeholder: "^orders\\." });
  const target = select(kind.targets, policy?.["apply-to"] ?? "queues");
  const priority = input({ type: "number", required: true, value: policy?.priority ?? 0 });
  const definition = tableEditor("Definition", { initial: policy?.definition, suggestions: kind.keys });
  const scope = () => ({ pattern: pattern.value, "apply-to": target.value, priority: priority.valueAsNumber });
  const shownScope = scope();
  const address = () => kind.route + path`/${vhost.control.value}/${name.value}`;
  const fields = [
    sideBySide(field("Name", name), vhost.element),
    field(
      "Pattern",
      pattern,
      "A regular expression for names. Of the policies that match, only the one of highest priority applies.",
    ),
    sideBySide(field("Applies to", target), field("Priority", priority)),
    definition.element,
    muted(backlogAdvice),
  ];
  const forecast = withForecast(fields, () => [address(), { ...scope(), definition: definition.read() }]);
  formDialog({
    title: `${policy ? "Edit" : "New"} ${kind.noun}`,
    action: "Save",
    fields: forecast.fields,
    async submit() {
      const route = address();
      if (!policy) await checkNewName(route, name.value);
      const current = policy ? await reread(route) : { ...scope(), definition: {} };
      const edited = {
        ...withEdits(shownScope, scope(), current),
        definition: withEdits(policy?.definition ?? {}, definition.read(), current.definition),
      };
      await forecast.check(route, edited);
      await put(route, edited);
      return `Saved “${name.value}”.`;
    },
  });
}

/** @param {Kind} kind @param {Policy} policy */
function deletePolicy(kind, { vhost, name, definition }) {
  const links = Object.keys(definition).some((key) => key.startsWith("federation-upstream"));
  const route = kind.route + path`/${vhost}/${name}`;
  return openAfter(post(`${route}/deletion/dry-run`, {}), (forecast) =>
    confirmDialog({
      title: `Delete the ${kind.noun} ${name}?`,
      consequence: [
        "What it matches loses these settings at once, or takes those of the next policy that matches, whose limits may drop messages.",
        links && ` Its links end. ${buffersAreKept}`,
      ],
      details: forecastView(forecast),
      action: "Delete",
      submit: () => remove(route).then(() => `Deleted “${name}”.`),
    }),
  );
}

/** @param {Kind} kind @param {string} empty @returns {import("../components/list.js").ListOptions<Policy>} */
const list = (kind, empty) => ({
  noun: kind.noun,
  route: (vhost) => inVHost(kind.route, vhost),
  key: nameKey,
  empty,
  columns: [
    { label: "Name", sort: "name", cell: (p) => visibleName(p.name) },
    vhostColumn,
    { label: "Pattern", sort: "pattern", cell: (p) => code(p.pattern) },
    { label: "Applies to", sort: "apply-to", cell: (p) => p["apply-to"] },
    { label: "Definition", cell: (p) => pairs(p.definition) },
    { label: "Priority", sort: "priority", numeric: true, cell: (p) => p.priority },
    {
      label: "",
      cell: (p) =>
        may(kind.editor) && [
          button("Edit", () => edit(kind, p), "quiet"),
          button("Delete", () => deletePolicy(kind, p), "quiet danger"),
        ],
    },
  ],
});

/** @param {AbortSignal} signal */
export const policiesPage = (signal) => [
  pageHeader("Policies", { actions: button("New policy", () => edit(ordinary), "primary") }),
  searchableList(signal, {
    ...list(ordinary, "Add one to give many queues a TTL, a length limit or a dead-letter exchange at once."),
    byVHost: true,
  }),
  listCard(signal, "Operator policies", {
    ...list(operator, "They set limits that no policy or argument can raise."),
    byVHost: true,
    actions: may(operator.editor) && button("New operator policy", () => edit(operator)),
  }),
];
