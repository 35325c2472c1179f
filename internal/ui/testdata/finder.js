// Finds things on the page as a person would: by their words. The browser tests call these functions.

/** An open dialog covers the page. */
const scope = () => document.querySelector("dialog[open]") ?? document.body;

/** @param {Element} element */
const words = (element) => (element.getAttribute("aria-label") ?? element.textContent ?? "").trim();

/** The last is the newest, and the page's own rather than the menu's. @param {string} selector @param {string} text */
function find(selector, text) {
  const candidates = [...scope().querySelectorAll(selector)];
  const found = candidates.findLast((element) => element.checkVisibility() && words(element) === text);
  if (!found) throw new Error(`nothing is called “${text}”`);
  return found;
}

/** @param {string} label */
function control(label) {
  const found = find("label, input, select", label);
  return /** @type {HTMLInputElement} */ (found instanceof HTMLLabelElement ? found.control : found);
}

Reflect.set(globalThis, "finder", {
  /** Where to click. @param {string} text */
  point(text) {
    const target = find("a, button, label, summary code, summary input", text);
    target.scrollIntoView({ block: "center" });
    const { x, y, width, height } = /** @type {DOMRect} */ (target.getClientRects()[0]);
    const point = [x + width / 2, y + height / 2];
    if (!target.contains(document.elementFromPoint(x + width / 2, y + height / 2)))
      throw new Error(`“${text}” is covered`);
    return point;
  },
  /** @param {string} label */
  select(label) {
    control(label).focus();
    control(label).select();
    return true;
  },
  /** @param {string} label @param {string} value */
  choose(label, value) {
    const menu = control(label);
    menu.value = value;
    if (menu.value !== value) throw new Error(`“${label}” has no choice “${value}”`);
    return menu.dispatchEvent(new Event("change", { bubbles: true }));
  },
  /** The text of all that match, with single spaces. @param {string} selector */
  text(selector) {
    const texts = [...document.querySelectorAll(selector)].map((e) =>
      e instanceof HTMLElement ? e.innerText : e.textContent,
    );
    return texts.join(" ").replace(/\s+/g, " ").trim();
  },
});
