// Pages through a queue's ready messages. It holds still while they are read.

import { bodyView, decode } from "../components/body.js";
import { deathsOf, deathTable } from "../components/deaths.js";
import { button, card, columns, facts, row } from "../components/layout.js";
import { exchangeLink, explainHref, link } from "../components/links.js";
import { emptyState } from "../components/states.js";
import { pager } from "../components/table.js";
import { toast } from "../components/toast.js";
import { badge, badges, code, muted } from "../components/values.js";
import { get, messageOf, path } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { bytes, count, dateTime, plural, shorten } from "../lib/format.js";
import { literals } from "../lib/json.js";
import { Live } from "../lib/live.js";
import { query, setQuery } from "../lib/router.js";

const pageSize = 20;

/** @param {string} title @param {...Child} content */
const section = (title, ...content) =>
  h("section", { class: "stack tight", "aria-label": title }, h("h3", {}, title), content);

/** @param {string} route @param {Message} message @param {number} offset */
async function download(route, { number, payload_bytes }, offset) {
  /** @type {BrowsePage} */
  const { items } = await get(route, { offset, count: 1, encoding: "base64", truncate: payload_bytes });
  if (items[0]?.number !== number) throw new Error("The queue has moved on. Refresh, and try again.");
  const address = URL.createObjectURL(new Blob([decode(items[0].payload)], { type: "application/octet-stream" }));
  h("a", { href: address, download: `message-${number}` }).click();
  URL.revokeObjectURL(address);
}

/** @param {Table} table @param {RegExp} hidden @returns {import("../components/layout.js").Fact[]} */
const entries = (table, hidden) =>
  literals(table).map(([name, literal]) => !hidden.test(name) && [name, code(literal)]);

/** @param {string} vhost @param {Message} message @param {() => Promise<void>} save */
function content(vhost, message, save) {
  const { exchange, routing_key, properties, payload_bytes } = message;
  const deaths = deathsOf(message);
  const body = bodyView(message);
  const headers = entries(
    properties.headers ?? {},
    deaths.length > 0 ? /^x-death$|^x-(first|last)-death-/ : /(?!)/,
  ).filter(Boolean);
  const size =
    (body.shownBytes < payload_bytes ? `The first ${bytes(body.shownBytes)} of ` : "") + bytes(payload_bytes);
  const envelope = facts([
    ["Exchange", exchangeLink(vhost, exchange)],
    [
      "Routing key",
      [
        code(routing_key),
        " ",
        link(explainHref(vhost, exchange, routing_key, deaths.length > 0 ? {} : properties.headers), "See its way"),
      ],
    ],
    typeof properties.timestamp === "number" && ["Sent", dateTime(1000 * properties.timestamp)],
    ...entries(properties, /^headers$/),
  ]);
  return [
    deaths.length > 0 && section("Dead-letter history", deathTable(vhost, deaths)),
    columns(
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
      ),
    ),
  ];
}

/** @param {Message} message @param {number} offset */
function summary(message, offset) {
  const [death] = deathsOf(message);
  return h(
    "summary",
    {},
    muted(count(offset + 1)),
    code(message.routing_key),
    message.payload_encoding === "base64"
      ? muted("binary")
      : h("code", { class: "muted" }, shorten(message.payload, 200)),
    h(
      "span",
      { class: "numeric" },
      badges(death && badge(death.reason, "warn"), message.redelivered && badge("redelivered")),
      " ",
      bytes(message.payload_bytes),
    ),
  );
}

/** @param {import("./queue.js").QueueContext} context */
export function queueMessages({ signal, vhost, name }) {
  const route = path`queues/${vhost}/${name}/messages`;
  /** The numbers of the open messages. Only those are drawn in full. @type {Set<number>} */
  const opened = new Set();

  /** @param {AbortSignal} request @returns {Promise<BrowsePage>} */
  async function load(request) {
    const page = Math.max(1, parseInt(query("page")) || 1);
    const answer = await get(route, { offset: (page - 1) * pageSize, count: pageSize }, request);
    if (page === 1 || answer.items.length > 0 || request.aborted) return answer;
    setQuery({ page: Math.min(page - 1, Math.ceil(answer.messages_ready / pageSize)) }); // the queue has shrunk
    return load(request);
  }
  const messages = new Live(signal, load, { repeat: false });

  /** @param {Message} message @param {number} offset */
  function line(message, offset) {
    const draw = () =>
      h(
        "div",
        { class: "stack" },
        content(vhost, message, () => download(route, message, offset)),
      );
    /** @param {{currentTarget: HTMLDetailsElement}} event */
    function ontoggle({ currentTarget: details }) {
      if (details.open) opened.add(message.number);
      else opened.delete(message.number);
      patch(details, [summary(message, offset), details.open && draw()]);
    }
    const open = opened.has(message.number);
    return h(
      "details",
      { class: "message", "data-key": message.number, open, ontoggle },
      summary(message, offset),
      open && draw(),
    );
  }

  /** @param {number} page */
  function turn(page) {
    setQuery({ page });
    void messages.refresh();
  }

  const view = messages.view(({ items, offset, messages_ready, messages_unacknowledged: held }) => {
    const hidden = held > 0 ? ` Not shown: ${plural(held, "message")} that consumers hold.` : "";
    if (items.length === 0) return emptyState("No ready messages", `Publish one, and it shows here.${hidden}`);
    const range = `${count(offset + 1)}–${count(offset + items.length)} of ${plural(messages_ready, "message")}.${hidden}`;
    return [
      items.map((message, i) => line(message, offset + i)),
      pager(range, offset / pageSize + 1, Math.ceil(messages_ready / pageSize), turn),
    ];
  });
  return card("Ready messages", view, [muted("Looking changes nothing."), button("Refresh", () => messages.refresh())]);
}
