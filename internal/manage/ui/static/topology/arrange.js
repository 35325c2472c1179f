// Lays a graph out from left to right. It is walked as a forest in which every subtree, and every
// other edge, gets a horizontal band of its own, so that no box or label can cover another.

/** @typedef {import("./graph.js").Vertex} Vertex */
/** @typedef {import("./graph.js").Edge} Edge */

const boxBand = 54;
const edgeBand = 24;
const treeGap = 10;

/**
 * @param {import("./graph.js").Graph} graph
 * @returns {{column: Map<Vertex, number>, y: Map<Vertex | Edge, number>, height: number}}
 *   an edge's y is the lane that it runs along
 */
export function arrange(graph) {
  const edges = [...graph.edges.values()];
  const outgoing = Map.groupBy(
    edges.toSorted((a, b) => Number(a.fallback) - Number(b.fallback)),
    (edge) => edge.from,
  );
  /** @type {Map<Vertex | Edge, number>} */
  const y = new Map();
  /** @type {Set<Vertex>} */
  const entered = new Set();
  /** @type {Vertex[]} */
  const finished = [];
  /** The edges that close a cycle. @type {Set<Edge>} */
  const returning = new Set();
  let height = 0;

  /** @param {number} band */
  const takeBand = (band) => (height += band) - band / 2;

  /** @param {Vertex} vertex @returns {number} */
  function place(vertex) {
    entered.add(vertex);
    const top = height;
    for (const edge of outgoing.get(vertex) ?? []) {
      if (!entered.has(edge.to)) y.set(edge, place(edge.to));
      else if (y.has(edge.to)) y.set(edge, takeBand(edgeBand));
      else returning.add(edge);
    }
    // A box is taller than a lane, and a lone lane runs straight out of its middle.
    const lanes = (outgoing.get(vertex) ?? []).filter((edge) => y.has(edge));
    const shortfall = Math.max(0, top + boxBand - height);
    for (const edge of lanes) y.set(edge, (y.get(edge) ?? 0) + shortfall / 2);
    height += shortfall;
    y.set(vertex, (top + height) / 2);
    finished.push(vertex);
    return (top + height) / 2;
  }

  const bound = new Set(edges.filter((edge) => !edge.fallback).map((edge) => edge.to));
  const targets = new Set(edges.map((edge) => edge.to));
  /** Where messages enter comes first, and what stands alone last. @param {Vertex} vertex */
  const lateness = (vertex) =>
    outgoing.has(vertex)
      ? Number(targets.has(vertex)) + Number(vertex.kind === "queue") + Number(bound.has(vertex))
      : 4;
  for (const root of [...graph.vertices.values()].sort((a, b) => lateness(a) - lateness(b))) {
    if (entered.has(root)) continue;
    place(root);
    for (const edge of returning) if (!y.has(edge)) y.set(edge, takeBand(edgeBand));
    height += treeGap;
  }

  const column = new Map(finished.map((vertex) => [vertex, 0]));
  for (const edge of finished.toReversed().flatMap((vertex) => outgoing.get(vertex) ?? [])) {
    if (!returning.has(edge)) column.set(edge.to, Math.max(column.get(edge.to) ?? 0, (column.get(edge.from) ?? 0) + 1));
  }
  return { column, y, height };
}
