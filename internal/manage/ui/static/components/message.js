// One message in a browsed list: its line, and all of it when opened.

import { get, messageOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { saveFile } from "../lib/download.js";
import { bytes, count, shorten, timestamp } from "../lib/format.js";
import { fromLiterals, literals, without } from "../lib/json.js";
import { bodyView, decode, isBinary } from "./body.js";
import { deathsOf, deathTable } from "./deaths.js";
import { reasonMeanings } from "./drops.js";
import { headerFacts } from "./headers.js";
import { button, facts, row } from "./layout.js";
import { exchangeLink, explainHref, link } from "./links.js";
import { notice } from "./states.js";
import { toast } from "./toast.js";
import { badge, badges, code, muted } from "./values.js";

/** The properties by which a consistent-hash exchange can route. */
const hashedProperties = ["message_id", "correlation_id", "timestamp"];

/** @param {string} title @param {...Child} content */
const section = (title, ...content) =>
  h("section", { class: "stack tight", "aria-label": title }, h("h3", {}, title), content);

/** @param {string} route @param {Message} message @param {number} offset */
export async function download(route, { number, payload_bytes }, offset) {
  /** @type {BrowsePage} */
  const { items } = await get(route, { offset, count: 1, encoding: "base64", truncate: payload_bytes });
  if (items[0]?.number !== number) throw new Error("The queue has moved on. Refresh, and try again.");
  saveFile(`message-${number}`, decode(items[0].payload));
}

/** What routing reads of a message. Its history is left out, as it would fill the address. @param {Message} message @returns {Draft} */
const draftOf = ({ routing_key, properties, typed_headers = {} }) => ({
  key: routing_key,
  headers: without(properties.headers ?? {}, "x-death"),
  typed: /** @type {TypedHeaders} */ (without(typed_headers, "x-death")),
  properties: fromLiterals(literals(properties).filter(([name]) => hashedProperties.includes(name))),
});

/** @param {string} vhost @param {Message} message @param {() => Promise<void>} save */
export function messageContent(vhost, message, save) {
  const { exchange, routing_key, properties, payload_bytes } = message;
  const deaths = deathsOf(message);
  const body = bodyView(message);
  const inHistory = /^x-death$|^x-(first|last)-death-/;
  const headers = headerFacts(properties.headers ?? {}, message.typed_headers).filter(
    ([name]) => deaths.length === 0 || !inHistory.test(name),
  );
  const size =
    (body.shownBytes < payload_bytes ? `The first ${bytes(body.shownBytes)} of ` : "") + bytes(payload_bytes);
  const envelope = facts([
    ["Exchange", exchangeLink(vhost, exchange)],
    ["Routing key", [code(routing_key), " ", link(explainHref(vhost, exchange, draftOf(message)), "See its way")]],
    typeof properties.timestamp === "number" && ["Sent", timestamp(properties.timestamp)],
    ...headerFacts(without(properties, "headers")),
  ]);
  return [
    message.death &&
      notice("warn", `It died here because ${reasonMeanings.get(message.death)}. ${message.waiting_for}`),
    deaths.length > 0 && section("Dead-letter history", deathTable(vhost, deaths)),
    h(
      "div",
      { class: "opened" },
      section(
        "Body",
        body.element,
        row(
          muted(size),
          button("Download", () => save().catch((error) => toast(messageOf(error))), "chip"),
        ),
      ),
      h(
        "div",
        { class: "stack" },
        section("Properties", envelope),
        headers.length > 0 && section("Headers", facts(headers)),
        message.amqp10 && section("AMQP 1.0", facts(headerFacts(message.amqp10))),
      ),
    ),
  ];
}

/** @param {Message} message @param {number} place @param {Child} choice */
export function messageLine(message, place, choice) {
  const death = message.death ?? deathsOf(message)[0]?.reason;
  return h(
    "summary",
    {},
    h("span", {}, choice, muted(count(place))),
    code(message.routing_key),
    isBinary(message) ? muted("binary") : h("code", { class: "muted" }, shorten(message.payload, 200)),
    h(
      "span",
      { class: "numeric" },
      badges(death && badge(death, "warn"), message.redelivered && badge("redelivered")),
      " ",
      bytes(message.payload_bytes),
    ),
  );
}
