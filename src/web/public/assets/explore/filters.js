// Reads and writes the filters in the link, and turns them into query parameters.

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
  const isKnown = dimensions().includes(dimension) || dimension.startsWith(PROPERTY_PREFIX);
  return isKnown && value ? { dimension, value, isNegated: Boolean(not), isPattern: Boolean(like) } : undefined;
}

/**
 * @param {Filter} filter
 * @param {boolean} [keepsVisits]
 */
export function parameterOf({ dimension, isNegated, isPattern }, keepsVisits) {
  return [isNegated && "not", isPattern && "like", keepsVisits && "did", dimension].filter(Boolean).join(".");
}

/**
 * Whether the filter keeps some of a visit's page views and drops others.
 * @param {Filter} filter
 */
export const isPageFilter = ({ dimension }) => dimension === "page" || dimension === "host";

export const linkedFilters = () => [...state.link].flatMap(([name, value]) => parse(name, value) ?? []);

/**
 * @param {Filter[]} filters
 * @param {Changes} [changes] Other changes to the link, made in the same history entry.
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
 * Adds a filter, and removes those that kept other values of its dimension.
 * @param {Filter} filter
 * @param {Changes} [changes]
 */
export function narrowTo(filter, changes) {
  setFilters([...linkedFilters().filter((other) => other.dimension !== filter.dimension || other.isNegated), filter], changes);
}

/**
 * The filters as query parameters. A filter on an event, a goal or a property gets `did.`, which keeps
 * whole visits. Otherwise it would keep only event rows, and the page would have no page views to show.
 * @param {Filter[]} filters
 * @param {{rowFilters?: Filter[], wholeVisits?: boolean}} [options] `rowFilters` never get `did.`. With `wholeVisits`, which a funnel needs, page filters get it too.
 * @returns {Query}
 */
export function filterQuery(filters, { rowFilters = [], wholeVisits = false } = {}) {
  /** @type {Record<string, string[]>} */
  const query = {};
  for (const filter of filters) {
    const keepsVisits = ["event", "goal"].includes(filter.dimension) || filter.dimension.startsWith(PROPERTY_PREFIX) || (wholeVisits && isPageFilter(filter));
    (query[parameterOf(filter, keepsVisits)] ??= []).push(filter.value);
  }
  for (const filter of rowFilters) (query[parameterOf(filter)] ??= []).push(filter.value);
  return query;
}
