// Charts of one object, drawn from the readings taken while its page is open.

import * as format from "../lib/format.js";
import { chart } from "./chart.js";
import { card } from "./layout.js";
import { rateOf } from "./values.js";

const spanMillis = 5 * 60_000;

/** @typedef {import("./chart.js").Series & {counter: Counter}} RateSeries */

/** @type {import("./chart.js").Series[]} */
export const depthSeries = [
  { label: "Ready", tone: "accent" },
  { label: "Unacked", tone: "warn" },
];

/** @type {RateSeries[]} */
export const rateSeries = [
  { label: "Published", tone: "accent", counter: "publish" },
  { label: "Delivered", tone: "blue", counter: "deliver_get" },
  { label: "Acked", tone: "violet", counter: "ack" },
  { label: "Redelivered", tone: "warn", counter: "redeliver" },
];

/**
 * @template T
 * @param {string} title
 * @param {import("../lib/live.js").Live<T>} live
 * @param {ReturnType<typeof chart>} graph
 * @param {(object: T) => number[]} measure
 */
function recording(title, live, graph, measure) {
  /** @type {import("./chart.js").Point[]} */
  let points = [];
  live.watch((object) => {
    const at = Date.now();
    points = [...points.filter((point) => point.at > at - spanMillis), { at, values: measure(object) }];
    graph.show(points, Math.max(60_000, at - (points[0]?.at ?? at)));
  });
  return card(title, graph.element);
}

/** @template T @param {import("../lib/live.js").Live<T>} live @param {(object: T) => Depth} depthOf */
export const depthChart = (live, depthOf) =>
  recording("Queued messages", live, chart(depthSeries, format.count), (object) => [
    depthOf(object).messages_ready,
    depthOf(object).messages_unacknowledged,
  ]);

/** @template {Measured} T @param {import("../lib/live.js").Live<T>} live */
export const rateChart = (live, series = rateSeries) =>
  recording("Message rates", live, chart(series, format.rate), (object) =>
    series.map(({ counter }) => rateOf(object, counter)),
  );
