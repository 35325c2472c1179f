// Draws a graph as SVG.

import { exchangeHref, queueHref } from "../components/links.js";
import { h, svg } from "../lib/dom.js";
import { exchangeName, shorten } from "../lib/format.js";
import { arrange } from "./arrange.js";

/** @typedef {import("./graph.js").Vertex} Vertex */
/** @typedef {import("./graph.js").Edge} Edge */
/** @typedef {{left: number, right: number, y: number}} Box */

const boxHeight = 42;
const bend = 30;
const margin = 28;
const characterWidth = 6.8;
const detailCharacterWidth = 6.2;
const maxCharacters = 28;

/** A wider diagram scrolls, where a narrower one shrinks to fit. */
const maxFittedWidth = 1500;

/** @param {Vertex} vertex */
const title = (vertex) => shorten(exchangeName(vertex.name), maxCharacters);

/** Names a rule that matched, if one did. @param {Edge} edge */
function label({ rules }) {
  const [text = ""] = [...rules].find(([, matched]) => matched) ?? [...rules][0] ?? [];
  return shorten(text, maxCharacters) + (rules.size > 1 ? ` +${rules.size - 1}` : "");
}

/** @param {Edge} edge */
function outcome({ rules }) {
  const verdicts = [...rules.values()];
  return verdicts.includes(true) ? "lit" : verdicts.includes(false) ? "missed" : "";
}

/** @param {string[]} texts */
const widest = (texts, perCharacter = characterWidth) =>
  Math.ceil(perCharacter * Math.max(0, ...texts.map((text) => text.length)));

/** @param {Box} from @param {Box} to @param {number} lane */
function course(from, to, lane) {
  const start = `M${from.right} ${from.y}`;
  if (to.left <= from.left) return `${start}h12V${lane}H${to.left - 16}V${to.y}h16`;
  const out = from.right + bend / 2;
  const back = to.left - bend / 2;
  return `${start}C${out} ${from.y} ${out} ${lane} ${from.right + bend} ${lane}H${to.left - bend}C${back} ${lane} ${back} ${to.y} ${to.left} ${to.y}`;
}

/** @param {string} vhost @param {import("./graph.js").Graph} graph */
export function diagram(vhost, graph) {
  const { column, y, height } = arrange(graph);
  const vertices = [...graph.vertices.values()];
  const edges = [...graph.edges.values()];
  const explaining = vertices.some((vertex) => vertex.lit);

  /** @type {{left: number, right: number}[]} */
  const spans = [];
  let x = margin;
  for (let i = 0; i <= Math.max(...column.values()); i++) {
    const boxes = vertices.filter((v) => column.get(v) === i);
    const details = boxes.map((v) => v.detail);
    const right = x + 24 + Math.max(widest(boxes.map(title)), widest(details, detailCharacterWidth));
    spans.push({ left: x, right });
    x = right + 2 * bend + widest(edges.filter((edge) => column.get(edge.from) === i).map(label));
  }
  /** @param {Vertex} vertex @returns {Box} */
  const boxOf = (vertex) => ({ left: 0, right: 0, ...spans[column.get(vertex) ?? 0], y: y.get(vertex) ?? 0 });

  /** @param {Edge} edge */
  function drawEdge(edge) {
    const [from, to, lane] = [boxOf(edge.from), boxOf(edge.to), y.get(edge) ?? 0];
    const state = outcome(edge) || (explaining ? "dim" : "");
    return svg(
      "g",
      { class: `edge ${state} ${edge.fallback ? "fallback" : ""}`, "data-key": edge.id },
      svg("title", {}, [...edge.rules.keys()].join("\n")),
      svg("path", { d: course(from, to, lane) }),
      svg("polygon", { points: `${to.left},${to.y} ${to.left - 6},${to.y - 3.5} ${to.left - 6},${to.y + 3.5}` }),
      svg("text", { x: to.left > from.left ? from.right + bend : from.left, y: lane - 5 }, label(edge)),
    );
  }

  /** @param {Vertex} vertex */
  function drawVertex(vertex) {
    const { left, right, y: middle } = boxOf(vertex);
    const isQueue = vertex.kind === "queue";
    const state = vertex.lit ? "lit" : explaining ? "dim" : "";
    return svg(
      "a",
      {
        class: `${vertex.kind} ${state} ${vertex.missing ? "missing" : ""}`,
        href: (isQueue ? queueHref : exchangeHref)(vhost, vertex.name),
        "data-key": vertex.id,
      },
      svg("title", {}, `${vertex.kind} ${exchangeName(vertex.name)}${vertex.lit ? ", reached" : ""}`),
      svg("rect", { x: left, y: middle - boxHeight / 2, width: right - left, height: boxHeight, rx: isQueue ? 4 : 16 }),
      svg("text", { class: "name", x: left + 12, y: middle - 3 }, title(vertex)),
      svg("text", { class: "detail", x: left + 12, y: middle + 12 }, vertex.detail),
    );
  }

  const width = (spans.at(-1)?.right ?? 0) + margin;
  const litLast = edges.toSorted((a, b) => Number(outcome(a) === "lit") - Number(outcome(b) === "lit"));
  const canvas = {
    width,
    height: height + 20,
    viewBox: `0 -14 ${width} ${height + 20}`,
    class: width <= maxFittedWidth && "fitted",
  };
  return h(
    "div",
    { class: "diagram" },
    svg("svg", { ...canvas, role: "group", "aria-label": "Diagram" }, litLast.map(drawEdge), vertices.map(drawVertex)),
  );
}
