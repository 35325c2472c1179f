/** Moves the focus along a list of elements. @param {Element[]} stops @param {number} step */
export function moveFocus(stops, step) {
  const next =
    stops[stops.findIndex((stop) => stop === document.activeElement) + step] ?? (step > 0 ? stops.at(-1) : stops[0]);
  if (next instanceof HTMLElement) next.focus();
}
