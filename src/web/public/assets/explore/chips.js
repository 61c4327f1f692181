// The filters as chips, and the form that makes or changes one.

import { focusWhenNew, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { localState } from "../core/state.js";
import { button, iconButton, optionsOf, select } from "../parts/controls.js";
import { form } from "../parts/form.js";
import { dimensionName, dimensions, knownValues, valueName } from "./dimensions.js";
import { linkedFilters, parameterOf, setFilters } from "./filters.js";

/** @returns {LocalState<Filter & {position: number}>} */
const edited = () => localState("filter");

const OPERATORS = [
  { isNegated: false, isPattern: false },
  { isNegated: true, isPattern: false },
  { isNegated: false, isPattern: true },
  { isNegated: true, isPattern: true },
];

/** @param {Partial<Filter>} filter */
function operatorName({ isNegated, isPattern }) {
  if (isPattern) return isNegated ? t("does not match") : t("matches");
  return isNegated ? t("is not") : t("is");
}

export const addFilter = () => edited().set({ dimension: "page", value: "", position: linkedFilters().length });

/** @param {boolean} areApplied */
export function chips(areApplied) {
  const filters = linkedFilters();
  const editing = edited().get();
  const clear = filters.length > 1 && button(t("Clear all"), () => setFilters([]), { class: "link" });
  const list = h("div", { class: areApplied ? "chips" : "chips idle" }, ...filters.map((_, position) => chip(filters, position)), clear);
  return h("div", { id: "filters", tabindex: -1, role: "group", "aria-label": t("Filters") }, filters.length > 0 && list, editing && editor(editing));
}

/**
 * @param {Filter[]} filters
 * @param {number} position
 */
function chip(filters, position) {
  const filter = filters[position];
  const { dimension, value, isNegated, isPattern } = filter;
  const [name, shown] = [dimensionName(dimension), isPattern ? value : valueName(dimension, value)];
  const words = { filter: `${name} ${operatorName(filter)} ${shown}` };
  const isAlternative = !isNegated && filters.slice(0, position).some((other) => parameterOf(other) === parameterOf(filter));
  const negate = () => setFilters(filters.with(position, { ...filter, isNegated: !isNegated }));
  return h(
    "div",
    { class: isNegated ? "chip negated" : "chip" },
    h("bdi", {}, isAlternative ? t("or {dimension}", { dimension: name }) : name),
    button(operatorName(filter), negate, { class: "operator", title: t("Negate: {filter}", words), "aria-label": t("Negate: {filter}", words) }),
    button(h("bdi", {}, shown), () => edited().set({ ...filter, position }), { class: "value", title: t("Edit: {filter}", words), "aria-label": t("Edit: {filter}", words) }),
    iconButton("close", t("Remove: {filter}", words), () => setFilters(filters.toSpliced(position, 1))),
  );
}

/** @param {Filter & {position: number}} filter */
function editor(filter) {
  const { dimension, value, position } = filter;
  /** @param {Partial<Filter>} changes */
  const set = (changes) => edited().set({ ...filter, ...changes });
  const close = () => edited().set(undefined);

  /** @param {string} name */
  function chooseOperator(name) {
    const operator = OPERATORS.find((known) => operatorName(known) === name);
    const needsStar = operator?.isPattern && value && !value.includes("*");
    set({ ...operator, value: needsStar ? `${value}*` : value });
  }

  const known = [...new Set([...dimensions(), dimension])];
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => set({ value: event.target.value });
  const suggestions = [...knownValues(dimension)].map(([value, text]) => h("option", { value }, text));
  const hint = dimension === "country" ? t("A country is a code of two letters, such as DE.") : filter.isPattern && t("In a pattern, * stands for any characters.");
  return form(
    { class: "editor", key: position, onkeydown: (/** @type {KeyboardEvent} */ event) => void (event.key === "Escape" && close()) },
    () => setFilters(linkedFilters().toSpliced(position, 1, filter)),
    select({ label: t("Filter by"), options: optionsOf(known, dimensionName), chosen: dimension, choose: (chosen) => set({ dimension: chosen }) }, { name: "dimension" }),
    select({ label: t("Condition"), options: optionsOf(OPERATORS.map(operatorName)), chosen: operatorName(filter), choose: chooseOperator }, { name: "operator" }),
    h("input", { name: "filter", "aria-label": t("Filter value"), value, oninput, required: true, list: "known-values", autocomplete: "off", effect: focusWhenNew }),
    h("datalist", { id: "known-values" }, ...suggestions),
    h("button", { class: "primary" }, t("Apply")),
    button(t("Cancel"), close),
    hint && h("small", {}, hint),
  );
}
