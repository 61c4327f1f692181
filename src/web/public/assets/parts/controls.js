// Buttons, links and pickers.

import { h } from "../core/dom.js";
import { hrefOf, open } from "../core/link.js";
import { state } from "../core/state.js";

const ICONS = {
  back: "M14.5 6l-6 6 6 6",
  forward: "M9.5 6l6 6-6 6",
  up: "M6 14.5l6-6 6 6",
  close: "M7 7l10 10M17 7L7 17",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14",
  filter: "M4 7h16M7 12h10m-7 5h4",
  search: "M15.5 15.5L20 20M17 11a6 6 0 1 1-12 0 6 6 0 0 1 12 0z",
  theme: "M20 14.2A8.2 8.2 0 0 1 9.8 4 8.2 8.2 0 1 0 20 14.2z",
  leave: "M10 5H5v14h5m5-11l4 4-4 4m4-4H9",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) => h("svg", { class: "glyph", viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));

/**
 * With `aria-disabled` the button does nothing. Unlike with `disabled`, it keeps the focus.
 * @param {Child} label
 * @param {() => unknown} press
 * @param {Attributes} [attributes]
 */
export function button(label, press, attributes = {}) {
  return h("button", { type: "button", onclick: () => void (attributes["aria-disabled"] || press()), ...attributes }, label);
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => unknown} press
 * @param {Attributes} [attributes]
 */
export function iconButton(name, label, press, attributes) {
  return button(icon(name), press, { class: "icon", "aria-label": label, title: label, ...attributes });
}

/**
 * A button that changes something. Without `work` it submits its form.
 * @param {string} label
 * @param {Action} action
 * @param {Attributes} attributes
 * @param {() => Promise<unknown>} [work]
 */
export function actionButton(label, action, attributes, work) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    // Ignore the second click of a double click: the first one's action may have finished already.
    if (event.detail > 1 || attributes["aria-disabled"]) event.preventDefault();
    else if (work) action.run(work);
  }
  const isDisabled = action.isRunning || attributes["aria-disabled"];
  return h("button", { type: work ? "button" : "submit", onclick, ...attributes, "aria-disabled": isDisabled }, label);
}

/**
 * A link to another view, which can also be opened in a new tab.
 * @param {URLSearchParams} link
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function viewLink(link, attributes, ...children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const isOtherScreen = link.get("screen") !== state.link.get("screen");
    open(link);
    if (isOtherScreen) scrollTo(0, 0);
  }
  return h("a", { href: hrefOf(link), onclick, ...attributes }, ...children);
}

/**
 * A few options, side by side.
 * @template {string} Value
 * @param {Picker<Value>} picker
 */
export function choices({ label, options, chosen, choose }) {
  const buttons = options.map(({ value, text }) => button(text, () => choose(value), { "aria-pressed": value === chosen, "data-value": value }));
  return h("div", { class: "choices", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @template {string} Value
 * @param {Picker<Value>} picker
 * @param {Attributes} [attributes]
 */
export function select({ label, options, chosen, choose }, attributes) {
  /** @param {{target: {value: Value}}} event */
  const onchange = (event) => choose(event.target.value);
  const entries = options.map(({ value, text }) => h("option", { value }, text));
  return h("select", { "aria-label": label, value: chosen, onchange, ...attributes }, ...entries);
}

/**
 * @template {string} Value
 * @param {Value[]} values
 * @param {(value: Value) => string} [textOf]
 * @returns {Option<Value>[]}
 */
export const optionsOf = (values, textOf = String) => values.map((value) => ({ value, text: textOf(value) }));
