// Follows messages live, from publish to ack or drop.

import { vhostField } from "../components/choices.js";
import { field, form, input, sideBySide } from "../components/form.js";
import { button, card, padded, pageHeader } from "../components/layout.js";
import { queueLink } from "../components/links.js";
import { emptyState, notice } from "../components/states.js";
import { table } from "../components/table.js";
import { badge, code, muted } from "../components/values.js";
import { messageOf, openLines, path } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock, exchangeName, plural } from "../lib/format.js";
import { query, queryString, setQuery } from "../lib/router.js";

const shownSteps = 200;
const drawMillis = 250;

/** @type {Record<string, Tone>} */
const tones = { publish: "blue", ack: "good", drop: "bad", die: "warn", "dead-letter": "warn", missed: "bad" };
const routingSteps = ["publish", "dead-letter", "release", "redrive"];

/** @param {string} vhost @param {TraceEvent} event */
function outcomeOf(vhost, { step, message, to = [], count = 0, note }) {
  if (step === "missed") return `${plural(count, "step")} came faster than they could be read`;
  const targets = to.map((name, i) => [i > 0 && ", ", queueLink(vhost, name)]);
  return [
    !message && `${plural(count, "message")} `,
    routingSteps.includes(step) && ["to ", count > 0 ? targets : "no queue", count > to.length && " and more", " "],
    note,
  ];
}

/** @param {string} vhost @returns {import("../components/table.js").Column<TraceEvent>[]} */
const columns = (vhost) => [
  { label: "Time", cell: (e) => clock(e.timestamp) },
  { label: "Message", cell: (e) => e.message && [code(e.message), " ", e.message_id] },
  { label: "Published to", cell: (e) => e.message && [exchangeName(e.exchange ?? ""), " ", code(e.routing_key ?? "")] },
  { label: "Step", cell: (e) => badge(e.step, tones[e.step]) },
  { label: "Queue", cell: (e) => e.queue && queueLink(vhost, e.queue) },
  { label: "Outcome", cell: (e) => outcomeOf(vhost, e) },
  { label: "Client", cell: (e) => muted([e.user, e.consumer_tag, e.connection].filter(Boolean).join(" · ")) },
];

/**
 * Draws the latest steps until the trace ends, and returns why it did.
 * @param {AsyncIterable<TraceEvent>} events @param {(latest: TraceEvent[]) => void} draw
 */
async function follow(events, draw) {
  /** @type {TraceEvent[]} */
  const latest = [];
  const timer = setInterval(() => draw(latest), drawMillis);
  try {
    for await (const event of events) {
      if (event.step === "end") return event.note;
      latest.push(event);
      if (latest.length > shownSteps) latest.shift();
    }
    return "The node closed the connection.";
  } catch (error) {
    return messageOf(error);
  } finally {
    clearInterval(timer);
    draw(latest);
  }
}

/** @param {AbortSignal} page */
export function tracePage(page) {
  const vhost = vhostField();
  const names = ["exchange", "routing_key", "queue", "message_id", "correlation_id", "header"];
  const inputs = new Map(names.map((name) => [name, input({ value: query(name) })]));
  /** @param {string} label @param {string} name @param {string} [hint] */
  const filter = (label, name, hint) => field(label, inputs.get(name) ?? input(), hint);
  const status = h("div", { class: "live", role: "status" });
  const steps = h("div", {}, emptyState("Not tracing", "A trace shows what happens after it starts."));
  let running = new AbortController();

  async function start() {
    running.abort();
    const trace = new AbortController();
    running = trace;
    const host = vhost.control.value;
    const filters = Object.fromEntries([...inputs].map(([name, control]) => [name, control.value]));
    setQuery({ vhost: host, ...filters });
    patch(status, null);
    const events = await openLines(path`trace/${host}` + queryString(filters), AbortSignal.any([page, trace.signal]));
    patch(status, notice("good", `Tracing. The latest ${shownSteps} steps are shown, the newest first.`));
    /** @param {TraceEvent[]} latest */
    const draw = (latest) => running === trace && patch(steps, table(columns(host), latest.toReversed()));
    void follow(events, draw).then((reason) => {
      if (running !== trace) return;
      patch(
        status,
        trace.signal.aborted ? notice("muted", "Stopped.") : notice("bad", "The trace has ended. ", reason),
      );
    });
  }

  const fields = [
    sideBySide(
      vhost.element,
      filter("Exchange", "exchange"),
      filter("Routing key", "routing_key", "May have * and #."),
    ),
    sideBySide(filter("Queue", "queue"), filter("Header", "header", "As NAME=VALUE.")),
    sideBySide(filter("Message id", "message_id"), filter("Correlation id", "correlation_id")),
  ];
  const stop = button("Stop", () => running.abort());
  return [
    pageHeader("Trace"),
    card("Messages to follow", padded(form({ fields, action: "Start", submit: start, beside: stop }))),
    status,
    card("Steps", steps),
  ];
}
