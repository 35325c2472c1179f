// Pages through a queue's ready messages. It holds still while they are read.

import { bodyView, decode } from "../components/body.js";
import { deathsOf, deathTable } from "../components/deaths.js";
import { input } from "../components/form.js";
import { button, card, columns, facts, row } from "../components/layout.js";
import { exchangeLink, explainHref, link } from "../components/links.js";
import { redriveDialog } from "../components/redrive.js";
import { emptyState } from "../components/states.js";
import { pager } from "../components/table.js";
import { toast } from "../components/toast.js";
import { badge, badges, code, muted } from "../components/values.js";
import { get, messageOf, path } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { bytes, count, dateTime, plural, shorten } from "../lib/format.js";
import { literals, parse, stringify } from "../lib/json.js";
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

/** The history would fill the address. A copy by JSON keeps how numbers are written. @param {Table} headers */
function withoutHistory(headers) {
  const rest = parse(stringify(headers));
  delete rest["x-death"];
  return rest;
}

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
        link(explainHref(vhost, exchange, routing_key, withoutHistory(properties.headers ?? {})), "See its way"),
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

/** @param {Message} message @param {number} place @param {Child} choice */
function summary(message, place, choice) {
  const [death] = deathsOf(message);
  return h(
    "summary",
    {},
    h("span", {}, choice, muted(count(place))),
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

/** @param {BrowsePage} page */
function unseen({ messages_unacknowledged: held, messages_delayed: retrying }) {
  const parts = [
    held > 0 && `${count(held)} that consumers hold`,
    retrying > 0 && `${count(retrying)} waiting for a retry`,
  ];
  return held + retrying > 0 ? ` Not shown: ${parts.filter(Boolean).join(", and ")}.` : "";
}

/** @param {import("./queue.js").QueueContext} context */
export function queueMessages({ signal, vhost, name }) {
  const route = path`queues/${vhost}/${name}/messages`;
  /** The numbers of the open messages. Only those are drawn in full. @type {Set<number>} */
  const opened = new Set();

  /** Those that are ticked, on any page. @type {Set<number>} */
  const chosen = new Set();

  /** @param {AbortSignal} request @returns {Promise<BrowsePage>} */
  async function load(request) {
    const offset = Math.max(0, parseInt(query("offset")) || 0);
    /** @type {BrowsePage} */
    const answer = await get(route, { offset, count: pageSize }, request);
    if (offset === 0 || answer.items.length > 0 || request.aborted) return answer;
    const lastPage = answer.first_offset + answer.messages_ready - pageSize; // the queue has shrunk
    setQuery({ offset: Math.max(0, Math.min(offset - 1, lastPage)) });
    return load(request);
  }
  const messages = new Live(signal, load, { repeat: false });

  const redrive = button("Redrive chosen", () => redriveDialog({ vhost, name }, [...chosen], forget), "primary");
  redrive.hidden = true;
  function forget() {
    chosen.clear();
    redrive.hidden = true;
    for (const box of view.querySelectorAll("input")) box.checked = false;
  }

  /** @param {number} number */
  function tickBox(number) {
    function onchange() {
      if (!chosen.delete(number)) chosen.add(number);
      redrive.hidden = chosen.size === 0;
    }
    return h("input", {
      type: "checkbox",
      checked: chosen.has(number),
      "aria-label": `Choose message ${number}`,
      onchange,
    });
  }

  /** @param {Message} message @param {number} offset @param {boolean} inStream */
  function line(message, offset, inStream) {
    const head = () => summary(message, inStream ? offset : offset + 1, !inStream && tickBox(message.number));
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
      patch(details, [head(), details.open && draw()]);
    }
    const open = opened.has(message.number);
    return h("details", { class: "message", "data-key": message.number, open, ontoggle }, head(), open && draw());
  }

  /** @param {number} offset */
  function show(offset) {
    setQuery({ offset: Math.max(0, offset) });
    void messages.refresh();
  }

  const view = messages.view((answer) => {
    const { items, offset, first_offset: first, messages_ready: ready } = answer;
    if (items.length === 0) return emptyState("No ready messages", `Publish one, and it shows here.${unseen(answer)}`);
    const inStream = answer.type === "stream";
    const from = inStream ? offset : offset + 1;
    const range = `${inStream ? "Offsets " : ""}${count(from)}–${count(from + items.length - 1)} of ${plural(ready, "message")}.`;
    const page = Math.ceil((offset - first) / pageSize) + 1;
    const pages = page - 1 + Math.ceil((first + ready - offset) / pageSize);
    return [
      items.map((message, i) => line(message, offset + i, inStream)),
      pager(range + unseen(answer), page, pages, (to) => show(offset + (to - page) * pageSize)),
    ];
  });

  const jump = input({
    type: "number",
    min: 0,
    placeholder: "Go to offset",
    "aria-label": "Go to offset",
    hidden: true,
  });
  jump.onchange = () => show(jump.valueAsNumber || 0);
  messages.watch(({ type }) => (jump.hidden = type !== "stream"));
  const refresh = button("Refresh", () => messages.refresh());
  return card("Ready messages", view, [muted("Looking changes nothing."), jump, redrive, refresh]);
}
