// A line chart over time. Pointing at it shows the values of that moment in the legend.

import { h, patch, svg } from "../lib/dom.js";
import { clock, compact } from "../lib/format.js";

/** @typedef {{label: string, tone: Tone}} Series */
/** @typedef {{at: number, values: number[]}} Point one value for each series */

const width = 1000;
const height = 100;

/** A longer pause between two points is a break in the line. */
const gapMillis = 40_000;

/** The least round number, with a round half, that is not below `peak`. @param {number} peak */
function ceiling(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return ([2, 4, 6, 8].find((step) => step * magnitude >= peak) ?? 10) * magnitude;
}

/**
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @returns {{element: HTMLElement, show: (points: Point[], spanMillis: number) => void}}
 */
export function chart(series, format) {
  const element = h("figure", { class: "chart" });
  /** @type {Point[]} */
  let points = [];
  let span = 60_000;
  /** @type {number | undefined} from 0 at the left edge to 1 at the right */
  let pointer;

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function track(event) {
    const box = event.currentTarget.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? undefined : (event.clientX - box.left) / box.width;
    draw();
  }

  function draw() {
    const end = points.at(-1)?.at ?? Date.now();
    const start = end - span;
    const visible = points.filter((point) => point.at >= start);
    const top = ceiling(Math.max(0, ...visible.flatMap((point) => point.values)));
    const pointedAt = start + (pointer ?? 1) * span;
    const chosen = visible.findLast((point) => point.at <= pointedAt) ?? visible[0];

    /** @param {Point} point */
    const x = (point) => (((point.at - start) / span) * width).toFixed(1);
    /** @param {number} index */
    const trace = (index) =>
      visible
        .map((point, i) => {
          const joined = point.at - (visible[i - 1]?.at ?? 0) < gapMillis;
          return `${joined ? "L" : "M"}${x(point)} ${(height * (1 - (point.values[index] ?? 0) / top)).toFixed(1)}h0`;
        })
        .join("");

    const legend = series.map(({ label, tone }, i) =>
      h(
        "span",
        {},
        h("i", { class: tone }),
        h("span", { class: "muted" }, `${label} `),
        chosen ? format(chosen.values[i] ?? 0) : "–",
      ),
    );
    const pointed = pointer !== undefined && chosen;
    const description = `${series.map(({ label }) => label).join(", ")} over time`;
    patch(element, [
      h("figcaption", {}, legend, pointed && h("span", { class: "muted push" }, clock(pointed.at))),
      h(
        "div",
        { class: "values" },
        [top, top / 2, 0].map((value) => h("span", {}, compact(value))),
      ),
      svg(
        "svg",
        {
          viewBox: `0 0 ${width} ${height}`,
          preserveAspectRatio: "none",
          role: "img",
          "aria-label": description,
          onpointermove: track,
          onpointerleave: track,
        },
        [0, height / 2, height].map((y) => svg("line", { x1: 0, x2: width, y1: y, y2: y })),
        series
          .map(({ tone }, i) =>
            svg("path", { class: `trace ${tone}${visible.length === 1 ? " alone" : ""}`, d: trace(i) }),
          )
          .reverse(),
        pointed && svg("line", { class: "cursor", x1: x(pointed), x2: x(pointed), y1: 0, y2: height }),
      ),
      h(
        "div",
        { class: "times" },
        [start, start + span / 2, end].map((at) => h("span", {}, clock(at))),
      ),
    ]);
  }

  draw();
  return {
    element,
    show(latest, spanMillis) {
      points = latest;
      span = spanMillis;
      draw();
    },
  };
}
