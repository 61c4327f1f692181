// Describes elements, and changes the page to match. Strings only ever become text nodes or
// attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
/** A field shows these as properties. As attributes they would only be its defaults. */
const PROPERTIES = ["value", "checked"];

/** @type {WeakMap<Node, Tag>} */
const described = new WeakMap();
/** @type {(() => void)[]} */
let effects = [];

/**
 * `onclick` and the like are listeners, and `--name` is a CSS variable. An element is made anew when
 * its `key` changes. `effect` is called with it after each change of the page.
 * @param {string} name
 * @param {Attributes} [attributes]
 * @param {Child[]} children An absent one keeps its place, so that those after it keep their elements.
 * @returns {Tag}
 */
export const h = (name, attributes = {}, ...children) => ({ name, attributes, children });

/**
 * @param {HTMLElement} root
 * @param {Child[]} children
 */
export function render(root, children) {
  const focusPath = ancestry(document.activeElement);
  patchChildren(root, children);
  // When a control goes, the keyboard carries on from its panel, and not from the top of the page.
  if (!focusPath[0]?.isConnected) {
    focusPath.find((element) => element.isConnected && element.hasAttribute("tabindex"))?.focus({ preventScroll: true });
  }
  const due = effects;
  effects = [];
  for (const effect of due) effect();
}

/**
 * An `effect` that gives a new element the focus.
 * @param {HTMLElement} element
 * @param {boolean} isNew
 */
export const focusWhenNew = (element, isNew) => isNew && element.focus();

/**
 * @param {Element | null} element
 * @returns {HTMLElement[]}
 */
const ancestry = (element) => (element instanceof HTMLElement ? [element, ...ancestry(element.parentElement)] : []);

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function patchChildren(parent, children) {
  const nodes = [...parent.childNodes];
  children.forEach((child, index) => {
    const old = nodes.at(index);
    const node = child && typeof child === "object" ? patchElement(parent, old, child) : patchText(old, child || "");
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  for (const extra of nodes.slice(children.length)) extra.remove();
}

/**
 * @param {Node | undefined} old
 * @param {string} text
 */
function patchText(old, text) {
  if (!(old instanceof Text)) return new Text(text);
  if (old.data !== text) old.data = text;
  return old;
}

/**
 * @param {Element} parent
 * @param {Node | undefined} old
 * @param {Tag} tag
 */
function patchElement(parent, old, tag) {
  const before = old && described.get(old);
  const isNew = before?.name !== tag.name || before.attributes.key !== tag.attributes.key;
  const isSvg = tag.name === "svg" || parent.namespaceURI === SVG;
  const made = () => (isSvg ? document.createElementNS(SVG, tag.name) : document.createElement(tag.name));
  const element = /** @type {HTMLElement} */ (isNew ? made() : old);
  described.set(element, tag);
  // A list can take its value only once it has its options.
  patchChildren(element, tag.children);

  const { effect, ...attributes } = tag.attributes;
  const earlier = isNew ? {} : before.attributes;
  for (const name in { ...earlier, ...attributes }) {
    if (name === "key" || name === "effect") continue;
    if (attributes[name] !== earlier[name] || PROPERTIES.includes(name)) setAttribute(element, name, attributes[name]);
  }
  if (typeof effect === "function") effects.push(() => effect(element, isNew));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Attributes[string]} value
 */
function setAttribute(element, name, value) {
  if (name.startsWith("on") || (PROPERTIES.includes(name) && !(element instanceof HTMLOptionElement))) {
    // Setting a field to the text that it has would move the caret, and cut an input method short.
    if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
  } else if (name.startsWith("--")) {
    element.style.setProperty(name, String(value ?? ""));
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}
