import { path, post } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock, exchangeName } from "../lib/format.js";
import { isJSON } from "../lib/json.js";
import { refreshAll } from "../lib/live.js";
import { openDialog } from "./dialog.js";
import { field, form, input, select, sideBySide } from "./form.js";
import { button } from "./layout.js";
import { exchangeSegment, explainHref, link } from "./links.js";
import { notice } from "./states.js";
import { tableEditor } from "./table-editor.js";

/** @type {import("./table-editor.js").Suggestion[]} */
const propertySuggestions = [
  ["content_type", "text", "application/json"],
  ["message_id", "text", ""],
  ["correlation_id", "text", ""],
  ["reply_to", "text", "a queue"],
  ["priority", "number", "0 to 255"],
  ["expiration", "text", "milliseconds"],
];

/** @type {import("./table-editor.js").Suggestion[]} */
const headerSuggestions = [
  ["x-delay", "number", "milliseconds"],
  ["x-deduplication-header", "text", "a key"],
];

/**
 * The dialog stays open, to send another or to correct the key.
 * @param {string} vhost
 * @param {string} exchange
 * @param {Draft} [message]
 */
export function publishDialog(vhost, exchange, message = {}) {
  const key = input({ value: message.key });
  const body = h("textarea", { rows: 7, spellcheck: "false", autofocus: Boolean(message.key) });
  const encoding = select([
    ["string", "Text"],
    ["base64", "Base64"],
  ]);
  const headers = tableEditor("Headers", {
    initial: message.headers,
    typed: message.typed ?? {},
    suggestions: headerSuggestions,
  });
  const properties = tableEditor("Properties", { initial: message.properties, suggestions: propertySuggestions });
  const outcome = h("div", { class: "live", role: "status" });

  async function submit() {
    patch(outcome, null);
    const table = headers.read();
    const draft = { key: key.value, headers: table, typed: headers.readTyped(), properties: properties.read() };
    const looksLikeJSON = encoding.value === "string" && /^\s*[[{]/.test(body.value) && isJSON(body.value);
    const { routed } = await post(path`exchanges/${vhost}/${exchangeSegment(exchange)}/publish`, {
      routing_key: key.value,
      payload: body.value,
      payload_encoding: encoding.value,
      properties: {
        delivery_mode: 2,
        content_type: looksLikeJSON ? "application/json" : undefined,
        headers: Object.keys(table).length > 0 ? table : undefined,
        ...draft.properties,
      },
      typed_headers: draft.typed,
    });
    const why = link(explainHref(vhost, exchange, draft), routed ? "See its way" : "See why");
    const when = clock(Date.now());
    patch(
      outcome,
      routed
        ? notice("good", `Published and routed at ${when}. `, why)
        : notice("warn", `Published at ${when}, but it reached no queue. `, why),
    );
    refreshAll();
  }

  const fields = [
    sideBySide(field("Routing key", key), field("Encoding", encoding)),
    field("Body", body),
    headers.element,
    properties.element,
    outcome,
  ];
  openDialog(`Publish to ${exchangeName(exchange)}`, (close) =>
    form({ fields, action: "Publish", submit, beside: button("Close", close) }),
  );
}
