// Builds and updates the DOM. Strings only ever become text nodes or attribute values.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @type {WeakMap<Element, string[]>} */
const handlerNames = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] functions are handlers, such as `onclick`
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child} children
 */
function fill(element, attributes, children) {
  const handlers = [];
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      Reflect.set(element, name, value);
      handlers.push(name);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  if (handlers.length > 0) handlerNames.set(element, handlers);
  for (const node of toNodes(children)) element.append(node);
  return element;
}

/** @param {Child} child @returns {Node[]} */
function toNodes(child) {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * Makes an element's content equal to `content` while keeping the nodes that are already there, and
 * with them focus, selected text, scroll positions and open details. `data-key` pairs up rows that move.
 *
 * The new nodes may be thrown away, so their handlers must not hold on to them.
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, toNodes(content));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old && old !== node) patchNode(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function patchNode(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const handlers = handlerNames.get(fresh) ?? [];
  for (const name of [...(handlerNames.get(old) ?? []), ...handlers]) Reflect.set(old, name, Reflect.get(fresh, name));
  handlerNames.set(old, handlers);
  patchChildren(old, [...fresh.childNodes]);
}
