// The overview's charts, drawn from the samples that the node keeps.

import * as format from "../lib/format.js";
import { query, setQuery } from "../lib/router.js";
import { chart } from "./chart.js";
import { select } from "./form.js";
import { card } from "./layout.js";
import { depthSeries, rateSeries } from "./traffic.js";

/** @typedef {import("./chart.js").Point} Point */

const spansMinutes = [1, 10, 60];

const spanSeconds = () => 60 * (spansMinutes.find((minutes) => String(minutes) === query("minutes")) ?? 10);

/** Asks for at most 120 samples of each series. */
export function historyQuery() {
  const [age, step] = [spanSeconds() + 10, Math.ceil(spanSeconds() / 120)];
  return { lengths_age: age, lengths_incr: step, msg_rates_age: age, msg_rates_incr: step };
}

/** @param {() => unknown} onchange */
export function spanSelect(onchange) {
  const choices = select(
    spansMinutes.map((n) => [String(n), `Last ${format.plural(n, "minute")}`]),
    String(spanSeconds() / 60),
  );
  choices.ariaLabel = "Span of the charts";
  choices.onchange = () => {
    setQuery({ minutes: choices.value });
    onchange();
  };
  return choices;
}

/** @param {(Details | undefined)[]} series sampled together @returns {Point[]} oldest first */
const toPoints = (series) =>
  (series[0]?.samples ?? [])
    .map(({ timestamp }, i) => ({ at: timestamp, values: series.map((details) => details?.samples?.[i]?.sample ?? 0) }))
    .reverse();

/** @param {Point[]} totals @returns {Point[]} */
const perSecond = (totals) =>
  totals.flatMap(({ at, values }, i) => {
    const before = totals[i - 1];
    if (!before || at <= before.at) return [];
    return {
      at,
      values: values.map((total, j) => (1000 * Math.max(0, total - (before.values[j] ?? 0))) / (at - before.at)),
    };
  });

/** A young node's few samples fill the chart. @param {Point[]} points */
const spanOf = (points) =>
  Math.min(1000 * spanSeconds(), Math.max(60_000, (points.at(-1)?.at ?? 0) - (points[0]?.at ?? 0)));

/** @param {import("../lib/live.js").Live<Overview>} overview */
export function historyCharts(overview) {
  const depth = chart(depthSeries, format.count);
  const rates = chart(rateSeries, format.rate);
  overview.watch(({ queue_totals, message_stats }) => {
    const depths = toPoints([queue_totals.messages_ready_details, queue_totals.messages_unacknowledged_details]);
    depth.show(depths, spanOf(depths));
    const speeds = perSecond(toPoints(rateSeries.map(({ counter }) => message_stats?.[`${counter}_details`])));
    rates.show(speeds, spanOf(speeds));
  });
  return [card("Queued messages", depth.element), card("Message rates", rates.element)];
}
