// The filters of the link, and the parameters that they become in a query.

import { linkFromFirstPages, open } from "../core/link.js";
import { state } from "../core/state.js";
import { PROPERTY_PREFIX, dimensions } from "./dimensions.js";

/**
 * @param {string} name
 * @param {string} value
 * @returns {Filter | undefined}
 */
function parse(name, value) {
  const [, not, like, dimension] = /** @type {RegExpExecArray} */ (/^(not\.)?(like\.)?(.*)$/s.exec(name));
  const isKnown = dimensions().has(dimension) || dimension.startsWith(PROPERTY_PREFIX);
  return isKnown && value ? { dimension, value, isNegated: Boolean(not), isPattern: Boolean(like) } : undefined;
}

/**
 * @param {Filter} filter
 * @param {boolean} [asDeed]
 */
export function parameterOf({ dimension, isNegated, isPattern }, asDeed) {
  return [isNegated && "not", isPattern && "like", asDeed && "did", dimension].filter(Boolean).join(".");
}

/**
 * Whether it keeps some of a visit's page views and not others.
 * @param {Filter} filter
 */
export const picksPages = ({ dimension }) => dimension === "page" || dimension === "host";

export const linkedFilters = () => [...state.link].flatMap(([name, value]) => parse(name, value) ?? []);

/**
 * @param {Filter[]} filters
 * @param {Changes} [changes] Others that belong to the same step.
 */
export function setFilters(filters, changes = {}) {
  const link = linkFromFirstPages(changes);
  for (const filter of linkedFilters()) link.delete(parameterOf(filter));
  for (const filter of filters) {
    const name = parameterOf(filter);
    if (!link.getAll(name).includes(filter.value)) link.append(name, filter.value);
  }
  open(link);
}

/**
 * Takes the place of the filters that kept other values of the dimension.
 * @param {Filter} filter
 * @param {Changes} [changes]
 */
export function narrowTo(filter, changes) {
  setFilters([...linkedFilters().filter((other) => other.dimension !== filter.dimension || other.isNegated), filter], changes);
}

/**
 * An event, a goal or a property keeps the whole of each visit that has it. Kept alone, its rows
 * would leave the page no page view to show.
 * @param {Filter[]} filters
 * @param {{ofRows?: Filter[], wholeVisits?: boolean}} [options] `ofRows` are a list's own, and keep only their rows. A funnel needs `wholeVisits`.
 * @returns {Query}
 */
export function filterQuery(filters, { ofRows = [], wholeVisits = false } = {}) {
  /** @type {Record<string, string[]>} */
  const query = {};
  for (const filter of filters) {
    const isDeed = ["event", "goal"].includes(filter.dimension) || filter.dimension.startsWith(PROPERTY_PREFIX) || (wholeVisits && picksPages(filter));
    (query[parameterOf(filter, isDeed)] ??= []).push(filter.value);
  }
  for (const filter of ofRows) (query[parameterOf(filter)] ??= []).push(filter.value);
  return query;
}
