// The policies that link exchanges to upstreams.

import { checkNewName, get, ifPresent, path, put } from "../lib/api.js";
import { Live } from "../lib/live.js";
import { nameField } from "./choices.js";
import { formDialog } from "./dialog.js";
import { stack } from "./layout.js";
import { policyLink } from "./links.js";
import { nameKey } from "./list.js";
import { notice } from "./states.js";

export const upstreams = "parameters/federation-upstream";

const upstreamKey = "federation-upstream";

/** @param {string} name */
const patternOf = (name) => `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;

/**
 * Only one policy applies to an exchange, so a second would displace the first or do nothing.
 * One that was left by a deleted upstream, and takes this exchange alone, is pointed at the new one.
 * @param {Policy} policy @param {string} exchange @param {string} upstream
 */
async function linkThrough(policy, exchange, upstream) {
  const { vhost, name, definition } = policy;
  const present = definition[upstreamKey];
  const applies = `The policy “${name}” applies to this exchange`;
  if (present === upstream) throw new Error(`${applies}, and links it to “${upstream}” already.`);
  if (`${upstreamKey}-set` in definition)
    throw new Error(`${applies}, and links it to a set. Add “${upstream}” to that set.`);
  if (present === undefined) throw new Error(`${applies}. Add ${upstreamKey} to that policy instead.`);
  if (await ifPresent(upstreams + path`/${vhost}/${String(present)}`))
    throw new Error(`${applies}, and links it to “${present}”. For both, give it ${upstreamKey}-set instead.`);
  if (policy.pattern !== patternOf(exchange))
    throw new Error(`${applies} and maybe to others, and names the deleted upstream “${present}”. Edit that policy.`);
  definition[upstreamKey] = upstream;
  await put(path`policies/${vhost}/${name}`, policy);
}

/** @param {Parameter} upstream */
export function linkDialog({ vhost, name: upstream }) {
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
      /** @type {Exchange | undefined} */
      const found = await ifPresent(path`exchanges/${vhost}/${name}`);
      if (!found) throw new Error(`There is no exchange “${name}” in “${vhost}”. Create it first.`);
      if (found.internal || name === "amq.default")
        throw new Error("The default exchange and internal exchanges cannot be linked.");
      if (found.policy) {
        await linkThrough(await get(path`policies/${vhost}/${found.policy}`), name, upstream);
      } else {
        const route = path`policies/${vhost}/federate-${name}`;
        await checkNewName(route, `federate-${name}`.trimEnd());
        await put(route, {
          pattern: patternOf(name),
          "apply-to": "exchanges",
          definition: { [upstreamKey]: upstream },
        });
      }
      return `Linked “${name}” to “${upstream}”.`;
    },
  });
}

/** Warns of each policy whose upstream does not exist. @param {AbortSignal} signal */
export function leftoverPolicies(signal) {
  const leftovers = new Live(signal, async (request) => {
    /** @type {[Policy[], Parameter[]]} */
    const [policies, all] = await Promise.all([
      get("policies", {}, request),
      get(upstreams, { columns: "name,vhost" }, request),
    ]);
    const known = new Set(all.map(nameKey));
    return policies.filter(
      ({ vhost, definition }) =>
        upstreamKey in definition && !known.has(nameKey({ vhost, name: String(definition[upstreamKey]) })),
    );
  });
  /** @param {Policy} policy */
  const warning = ({ vhost, name, definition }) =>
    notice(
      "warn",
      ["The policy ", policyLink(vhost, name), ` in “${vhost}” names the upstream “${definition[upstreamKey]}”, `],
      "which does not exist, so it links nothing. Link its exchange to another upstream, or delete the policy.",
    );
  return leftovers.view((policies) => policies.length > 0 && stack(policies.map(warning)), { quiet: true });
}
