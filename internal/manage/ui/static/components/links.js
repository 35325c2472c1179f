// The addresses of objects, and links to them.

import { h } from "../lib/dom.js";
import { exchangeName, visibleName } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { href } from "../lib/router.js";

/** The default exchange has no name, so paths call it this. @param {string} name */
export const exchangeSegment = (name) => name || "amq.default";

/** @param {string} address @param {Child} content */
export const link = (address, content) => h("a", { href: address }, content);

/** @param {string} vhost @param {string} name */
export const queueHref = (vhost, name) => href(["queues", vhost, name]);

/** @param {string} vhost @param {string} name */
export const exchangeHref = (vhost, name) => href(["exchanges", vhost, exchangeSegment(name)]);

/** @param {Table} [table] */
const inAddress = (table = {}) => (Object.keys(table).length > 0 ? stringify(table) : "");

/** A message as the explainer's address holds it. @param {string} exchange @param {Draft} message */
export const explainQuery = (exchange, { key, headers, typed, properties }) => ({
  exchange: exchangeSegment(exchange),
  key,
  headers: inAddress(headers),
  typed: inAddress(typed),
  properties: inAddress(properties),
});

/** @param {string} vhost @param {string} exchange @param {Draft} message */
export const explainHref = (vhost, exchange, message) =>
  href(["topology"], { vhost, ...explainQuery(exchange, message) });

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => link(queueHref(vhost, name), visibleName(name));

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(exchangeHref(vhost, name), exchangeName(name));

/** @param {string} name */
export const userLink = (name) => link(href(["users", name]), visibleName(name));

/** @param {string} name */
export const vhostLink = (name) => link(href(["vhosts", name]), visibleName(name));

/** @param {string} name */
export const connectionLink = (name) => link(href(["connections", name]), name);

/** @param {string} name */
export const channelLink = (name) => link(href(["channels", name]), name);

/** @param {string} vhost @param {string | null | undefined} name */
export const policyLink = (vhost, name) => name && link(href(["policies"], { vhost, q: name }), visibleName(name));

/** The line above an object's name. @param {string} label @param {string} list @param {string} [vhost] */
export const breadcrumb = (label, list, vhost) => [
  link(href([list]), label),
  vhost && [" in ", link(href([list], { vhost }), visibleName(vhost))],
];
