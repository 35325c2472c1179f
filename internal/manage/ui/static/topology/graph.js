// A virtual host's exchanges and queues as a graph, with a message's way marked on it.

import { deadLetterExchange } from "../components/queues.js";
import { count, plural } from "../lib/format.js";
import { literals } from "../lib/json.js";

/** @typedef {{exchanges: Exchange[], queues: Queue[], bindings: Binding[]}} Topology */
/** @typedef {{id: string, kind: string, name: string, detail: string, lit?: boolean, missing?: boolean}} Vertex */
/**
 * All the bindings between two ends, or a fallback: the way to an alternate or a dead-letter exchange.
 * @typedef {{id: string, from: Vertex, to: Vertex, fallback: boolean, rules: Map<string, boolean | undefined>}} Edge
 *   `rules` has each rule's text, and whether it matched if it was tried
 */

/** @param {BindingRule} binding @param {string | undefined} exchangeType */
function ruleText(binding, exchangeType) {
  if (exchangeType === "fanout") return "";
  if (exchangeType === "x-consistent-hash") return `weight ${binding.routing_key}`;
  if (exchangeType !== "headers") return binding.routing_key || "(empty)";
  return literals(binding.arguments)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
}

export class Graph {
  /** @type {Map<string, Vertex>} */
  vertices = new Map();
  /** @type {Map<string, Edge>} */
  edges = new Map();
  /** How many bindings on the message's way were left out for lack of room. */
  omitted = 0;

  /** @param {string} kind @param {string} name @param {string} [detail] */
  #vertex(kind, name, detail) {
    const id = `${kind} ${name}`;
    const vertex = this.vertices.get(id) ?? { id, kind, name, detail: kind };
    this.vertices.set(id, Object.assign(vertex, detail && { detail }));
    return vertex;
  }

  /** @param {Vertex} from @param {Vertex} to @param {string} rule @param {{fallback?: boolean, matched?: boolean}} [options] */
  #connect(from, to, rule, { fallback = false, matched } = {}) {
    const id = JSON.stringify([from.id, to.id, fallback]);
    const edge = this.edges.get(id) ?? { id, from, to, fallback, rules: new Map() };
    edge.rules.set(rule, edge.rules.get(rule) || matched);
    this.edges.set(id, edge);
    to.lit ||= matched;
  }

  /** Leaves out the built-in exchanges that nothing uses. @param {Topology} topology */
  addTopology({ exchanges, queues, bindings }) {
    const types = new Map(exchanges.map(({ name, type }) => [name, type]));
    const kinds = new Map(exchanges.map(({ name, routes_as }) => [name, routes_as]));
    /** @param {string} name */
    const exchange = (name) =>
      Object.assign(this.#vertex("exchange", name, types.get(name) ?? "does not exist"), { missing: !types.has(name) });
    for (const { name, alternate_exchange: alternate } of exchanges) {
      if (name !== "" && !name.startsWith("amq.")) exchange(name);
      if (alternate !== undefined) this.#connect(exchange(name), exchange(alternate), "alternate", { fallback: true });
    }
    for (const binding of bindings.filter(({ source }) => source !== "")) {
      const to =
        binding.destination_type === "queue"
          ? this.#vertex("queue", binding.destination)
          : exchange(binding.destination);
      this.#connect(exchange(binding.source), to, ruleText(binding, kinds.get(binding.source)));
    }
    for (const queue of queues) {
      const vertex = this.#vertex(
        "queue",
        queue.name,
        `${count(queue.messages_ready)} ready · ${plural(queue.consumers, "consumer")}`,
      );
      const target = deadLetterExchange(queue);
      if (target !== undefined) this.#connect(vertex, exchange(target), "dead letters", { fallback: true });
    }
  }

  /** @param {Explanation} explanation @param {number} room for bindings; matches get it first */
  addWay({ exchanges: steps }, room) {
    for (const step of steps) {
      const from = this.#vertex("exchange", step.name, step.type);
      from.lit = true;
      this.omitted += step.matched_count + step.missed_count;
      if (step.alternate) {
        const { name, used } = step.alternate;
        this.#connect(from, this.#vertex("exchange", name), "alternate", {
          fallback: true,
          matched: used || undefined,
        });
      }
    }
    /** @param {Verdict} verdict */
    const importance = ({ matched, destination_type }) => (matched ? (destination_type === "exchange" ? 2 : 1) : 0);
    // A miss at the default exchange names a queue that does not exist.
    const tried = steps.flatMap((step) =>
      step.bindings.filter((v) => v.matched || step.name !== "").map((verdict) => ({ step, verdict })),
    );
    const kept = new Set(tried.toSorted((a, b) => importance(b.verdict) - importance(a.verdict)).slice(0, room));
    for (const { step, verdict } of tried.filter((attempt) => kept.has(attempt))) {
      const to = this.#vertex(verdict.destination_type, verdict.destination);
      this.#connect(this.#vertex("exchange", step.name), to, ruleText(verdict, step.routes_as), {
        matched: verdict.matched,
      });
    }
    this.omitted = tried.length > room ? this.omitted - room : 0;
  }
}
