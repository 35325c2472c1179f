// The diagram of a virtual host, and the explainer that lights up a message's way on it.

import { nameField, vhostSelect } from "../components/choices.js";
import { field, form, input } from "../components/form.js";
import { button, card, padded, pageHeader, panel, stack } from "../components/layout.js";
import { explainQuery, link } from "../components/links.js";
import { publishDialog } from "../components/publish.js";
import { emptyState, notice } from "../components/states.js";
import { tableEditor } from "../components/table-editor.js";
import { toast } from "../components/toast.js";
import { muted } from "../components/values.js";
import { ApiError, get, messageOf, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { isJSON, parse } from "../lib/json.js";
import { Live } from "../lib/live.js";
import { href, hrefWith, navigate, query, setQuery } from "../lib/router.js";
import { diagram } from "../topology/diagram.js";
import { Graph } from "../topology/graph.js";
import { conclusion, verdicts } from "../topology/verdicts.js";

/** A virtual host with more of any of these is drawn one message's way at a time. */
const maxDrawn = { queues: 150, exchanges: 150, bindings: 500 };

/** On a larger diagram a way would be lost, so it is shown alone at first. */
const maxContextVertices = 30;
const maxWayBindings = 40;

/** @typedef {import("../topology/graph.js").Topology} Topology */

/** @param {string} vhost @param {AbortSignal} signal @returns {Promise<Topology | undefined>} nothing if it is too large */
async function loadTopology(vhost, signal) {
  /** @param {keyof maxDrawn} list @param {string} [columns] */
  async function whole(list, columns) {
    const { items, page_count } = await get(
      path`${list}/${vhost}`,
      { page: 1, page_size: maxDrawn[list], columns },
      signal,
    );
    return page_count > 1 ? undefined : items;
  }
  const queues = await whole("queues", "name,messages_ready,consumers,arguments,effective_policy_definition");
  if (!queues) return undefined;
  const [exchanges, bindings] = await Promise.all([
    whole("exchanges", "name,type,routes_as,alternate_exchange"),
    whole("bindings"),
  ]);
  return exchanges && bindings && { queues, exchanges, bindings };
}

/** @param {string} name @returns {any} */
function tableInAddress(name) {
  const text = query(name);
  return text.startsWith("{") && isJSON(text) ? parse(text) : {};
}

/** @param {string} vhost @param {AbortSignal} signal @returns {Promise<Explanation | string | undefined>} a string is a refusal */
async function loadExplanation(vhost, signal) {
  if (query("exchange") === "") return undefined;
  try {
    return await post(
      path`exchanges/${vhost}/${query("exchange")}/explain`,
      {
        routing_key: query("key"),
        headers: tableInAddress("headers"),
        typed_headers: tableInAddress("typed"),
        properties: tableInAddress("properties"),
      },
      signal,
    );
  } catch (error) {
    if (error instanceof ApiError && [400, 404].includes(error.status)) return error.message;
    throw error;
  }
}

/** @param {string} vhost @param {() => Promise<void>} explain */
function messageForm(vhost, explain) {
  const exchange = nameField("Exchange", () => ["exchanges", vhost], {
    value: query("exchange"),
    placeholder: "amq.default",
  });
  const key = input({ value: query("key") });
  const headers = tableEditor("Headers", { initial: tableInAddress("headers"), typed: tableInAddress("typed") });
  const properties = tableEditor("Properties", { initial: tableInAddress("properties") });
  const draft = () => ({
    key: key.value,
    headers: headers.read(),
    typed: headers.readTyped(),
    properties: properties.read(),
  });
  async function submit() {
    setQuery(explainQuery(exchange.control.value, draft()));
    await explain();
  }
  const tables = h("div", { class: "stack tight" }, headers.element, properties.element);
  const fields = [exchange.element, field("Routing key", key), tables];
  /** Publishes what the form holds now, which may have been edited since it was explained. */
  function publish() {
    const name = exchange.control.value === "amq.default" ? "" : exchange.control.value;
    try {
      publishDialog(vhost, name, draft());
    } catch (error) {
      toast(messageOf(error));
    }
  }
  const beside = button("Publish it", publish);
  return panel(padded(h("div", { class: "explainer" }, form({ fields, action: "Explain", submit, beside }))));
}

/** @param {string} vhost @param {Topology | undefined} topology @param {Explanation | undefined} way */
function diagramCard(vhost, topology, way) {
  let graph = new Graph();
  if (topology) graph.addTopology(topology);
  const alone =
    way && (!topology || (query("show") ? query("show") === "way" : graph.vertices.size > maxContextVertices));
  if (alone) graph = new Graph();
  if (way) graph.addWay(way, alone ? maxWayBindings : maxDrawn.bindings);
  if (graph.vertices.size === 0) {
    return panel(
      topology
        ? emptyState("Nothing to draw yet", [
            "Create ",
            link(href(["queues"], { vhost }), "a queue"),
            " and bind it to an exchange.",
          ])
        : emptyState(
            "Too large to draw whole",
            "Name an exchange above and choose Explain to draw the ways out of it.",
          ),
    );
  }
  return card(way ? "The message's way" : "Exchanges and queues", diagram(vhost, graph), [
    graph.omitted > 0 && muted(`${plural(graph.omitted, "binding")} not drawn`),
    !way && muted("Explain a message to light up its way. Nothing is published."),
    way && topology && link(hrefWith({ show: alone ? "all" : "way" }), alone ? "Show everything" : "Show only its way"),
  ]);
}

/** @param {AbortSignal} signal */
export function topologyPage(signal) {
  const vhost = query("vhost") || "/";
  const choice = vhostSelect(vhost);
  choice.onchange = () => choice.value && navigate(href(["topology"], { vhost: choice.value }));

  const state = new Live(signal, (request) =>
    Promise.all([loadTopology(vhost, request), loadExplanation(vhost, request)]),
  );
  const view = state.view(([topology, answer]) => {
    if (typeof answer === "string") return stack(notice("bad", answer), diagramCard(vhost, topology, undefined));
    const picture = diagramCard(vhost, topology, answer);
    if (!answer) return stack(picture);
    // Of a message that is lost, the reasons matter more than the picture.
    const reasons = verdicts(vhost, answer);
    return stack(conclusion(vhost, answer), answer.queues.length > 0 ? [picture, reasons] : [reasons, picture]);
  });
  return [pageHeader("Topology", { actions: choice }), messageForm(vhost, () => state.refresh()), view];
}
