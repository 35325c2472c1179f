import { get, path } from "../lib/api.js";
import { dateTime } from "../lib/format.js";
import { Live } from "../lib/live.js";
import { headerFacts } from "./headers.js";
import { card, facts } from "./layout.js";
import { exchangeSegment, explainHref, link } from "./links.js";
import { emptyState } from "./states.js";
import { table } from "./table.js";
import { code, muted } from "./values.js";

/** An exchange's latest publishes that reached no queue. @param {AbortSignal} signal @param {string} vhost @param {string} exchange */
export function unroutableCard(signal, vhost, exchange) {
  /** @type {Live<Unroutable[]>} */
  const samples = new Live(signal, (request) =>
    get(path`exchanges/${vhost}/${exchangeSegment(exchange)}/unroutable`, {}, request),
  );
  /** @type {import("./table.js").Column<Unroutable>[]} */
  const columns = [
    { label: "Published", cell: (s) => dateTime(s.timestamp) },
    { label: "Routing key", cell: (s) => code(s.routing_key) },
    {
      label: "Headers",
      cell: (s) => (s.headers_dropped ? muted("too large to keep") : facts(headerFacts(s.headers, s.typed_headers))),
    },
    {
      label: "",
      cell: (s) =>
        link(
          explainHref(vhost, exchange, { key: s.routing_key, headers: s.headers, typed: s.typed_headers }),
          "See why",
        ),
    },
  ];
  const none = () => emptyState("None lately", "A message that reaches no queue is listed here, without its body.");
  return card(
    "Unroutable publishes",
    samples.view((all) => (all.length > 0 ? table(columns, all) : none())),
  );
}
