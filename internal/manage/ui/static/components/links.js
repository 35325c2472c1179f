// The addresses of objects, and links to them.

import { h } from "../lib/dom.js";
import { exchangeName } from "../lib/format.js";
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

/** @param {string} vhost @param {string} exchange @param {string} [key] @param {Table} [headers] */
export function explainHref(vhost, exchange, key = "", headers = {}) {
  const hasHeaders = Object.keys(headers).length > 0;
  return href(["topology"], {
    vhost,
    exchange: exchangeSegment(exchange),
    key,
    headers: hasHeaders ? stringify(headers) : "",
  });
}

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => link(queueHref(vhost, name), name);

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(exchangeHref(vhost, name), exchangeName(name));

/** @param {string} name */
export const connectionLink = (name) => link(href(["connections", name]), name);

/** @param {string} name */
export const channelLink = (name) => link(href(["channels", name]), name);

/** @param {string} vhost @param {string | null | undefined} name */
export const policyLink = (vhost, name) => name && link(href(["policies"], { vhost, q: name }), name);

/** The line above an object's name. @param {string} label @param {string} list @param {string} [vhost] */
export const breadcrumb = (label, list, vhost) => [
  link(href([list]), label),
  vhost && [" in ", link(href([list], { vhost }), vhost)],
];
