// Forms. What is typed is scratch, laid over the saved values.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { scratch } from "../core/state.js";
import { actionButton } from "./controls.js";
import { problem } from "./problem.js";

/**
 * @template {object} Values
 * @param {string} name
 * @param {Values} saved
 * @returns {Draft<Values>}
 */
export function draft(name, saved) {
  /** @type {Scratch<Partial<Values>>} */
  const typed = scratch(`draft ${name}`);
  const values = { ...saved, ...typed.get() };
  /** @param {Partial<Values>} changes */
  const set = (changes) => typed.set({ ...typed.get(), ...changes });

  /** @param {keyof Values} field */
  function bind(field) {
    const property = typeof values[field] === "boolean" ? "checked" : "value";
    /** @param {{target: HTMLInputElement}} event */
    const oninput = (event) => set(/** @type {Partial<Values>} */ ({ [field]: event.target[property] }));
    return /** @type {Attributes} */ ({ name: field, [property]: values[field], oninput });
  }

  return { values, set, bind, isOpen: () => typed.get() !== undefined, close: () => typed.set(undefined) };
}

/**
 * @param {Attributes} attributes
 * @param {() => unknown} submit
 * @param {Child[]} children
 */
export function form(attributes, submit, ...children) {
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    submit();
  }
  // The browser would offer what was typed, such as a customer's name, to whoever comes next.
  return h("form", { autocomplete: "off", ...attributes, onsubmit }, ...children);
}

/**
 * @param {string} label
 * @param {Tag} control
 * @param {Child} [help]
 */
export const field = (label, control, help) => h("label", { class: "field" }, h("b", {}, label), control, help && h("small", {}, help));

/**
 * @param {string} label
 * @param {Attributes} binding
 * @param {Child} [help]
 */
export function checkbox(label, binding, help) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", ...binding }), h("span", {}, help ? h("b", {}, label) : label, help && h("small", {}, help)));
}

/**
 * The button that submits a form, and what came of it.
 * @param {string} label
 * @param {Action} action
 * @param {Child[]} others
 */
export function submitRow(label, action, ...others) {
  return h("div", { class: "submit" }, problem(action.error), actionButton(label, action, { class: "primary" }), ...others);
}

/** @param {Child} text What has just been done, if anything. */
export const doneNote = (text) => h("span", { class: "saved", role: "status" }, text);

/** @param {Action} action */
export const savedNote = (action) => doneNote(action.isDone && t("Saved"));

/**
 * People part a list by lines or commas, and in Chinese by the commas of that script.
 * @param {string} text
 */
export const entriesOf = (text) => text.split(/[\n,，、]/).map((entry) => entry.trim()).filter(Boolean);

/**
 * The same, for entries that can have no space or semicolon of their own.
 * @param {string} text
 */
export const wordsOf = (text) => entriesOf(text.replace(/[\s;；]/g, ","));
