// Finds things on the page as a person would: by their words. The browser tests call these functions.

/** An open dialog covers the page. */
const scope = () => document.querySelector("dialog[open]") ?? document.body;

/** @param {Element} element */
const words = (element) => (element.getAttribute("aria-label") ?? element.textContent ?? "").trim();

/** The menu has words that a page, once it has loaded, may have too. */
const menuLinks = 'nav[aria-label="Pages"] a';
const clickables = `a:not(${menuLinks}), button, label, summary code, summary input`;

/** The last is the newest. @param {string} selector @param {string} text */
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

/** What the next click is meant for, until it has been hit. @type {Element | undefined} */
let aim;

// A refresh can move the page between aiming and clicking. Such a click must do nothing.
addEventListener(
  "click",
  (event) => {
    if (aim && !event.composedPath().includes(aim)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      aim = undefined;
    }
  },
  { capture: true },
);

/** Where to click. @param {Element} target */
function middle(target) {
  target.scrollIntoView({ block: "center" });
  const { x, y, width, height } = /** @type {DOMRect} */ (target.getClientRects()[0]);
  if (!target.contains(document.elementFromPoint(x + width / 2, y + height / 2)))
    throw new Error(`“${words(target)}” is covered`);
  aim = target;
  return [x + width / 2, y + height / 2];
}

Reflect.set(globalThis, "finder", {
  /** @param {string} text */
  point: (text) => middle(find(clickables, text)),
  /** @param {string} text */
  pointInMenu: (text) => middle(find(menuLinks, text)),
  hit: () => aim === undefined,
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
