// The list of one dimension's values, from detail or from the tallies.

import { ask, mapAnswer } from "../core/answers.js";
import { pageOf, pageQuery, paging, resetPaging } from "../parts/paging.js";
import { ranking } from "../parts/ranking.js";
import { NONE, TRANSLATED, dimensionName, valueName } from "./dimensions.js";
import { filterQuery, narrowTo } from "./filters.js";
import { column } from "./metrics.js";

/** More than there are countries, or goals. */
const WHOLE_LIST = 1000;

/**
 * @param {View} view
 * @param {DimensionList} list
 * @returns {Download}
 */
function requestOf({ site, days, basis, filters }, { dimension, metrics, skipsNone, rowFilters = [] }) {
  const query = { site: site.site, ...days };
  if (basis !== "detail") return { path: `stats/top/${dimension}`, query, name: dimension };
  const own = skipsNone ? [...rowFilters, { dimension, value: NONE, isNegated: true }] : rowFilters;
  return { path: "stats/query", query: { ...query, by: dimension, metrics: metrics.join(), ...filterQuery(filters, { rowFilters: own }) }, name: dimension };
}

/**
 * @param {View} view
 * @param {DimensionList} list
 */
export function dimensionList(view, list) {
  const { id, dimension, empty, expected } = list;
  const isDetail = view.basis === "detail";
  const request = requestOf(view, list);
  const isWhole = TRANSLATED.includes(dimension) || expected !== undefined;
  /** @type {Answered<ListAnswer>} */
  const answer = ask(request.path, { ...request.query, ...(isWhole ? { limit: WHOLE_LIST } : pageQuery(id)) });

  /** @param {string} value */
  const narrow = (value) => narrowTo({ dimension, value }, resetPaging(id));
  /** @type {(value: string, figures: Figures) => RankedRow & {value: string}} */
  const rowOf = (value, figures) => ({
    value,
    figures,
    text: valueName(dimension, value),
    pick: isDetail ? () => (list.pick ?? narrow)(value) : undefined,
    isPicked: view.filters.some((filter) => filter.dimension === dimension && filter.value === value && !filter.isNegated),
  });
  const page = mapAnswer(answer, (body) => {
    const rows = body.rows.map((row) => rowOf(String(row[isDetail ? dimension : "value"]), row));
    if (!isWhole) return { rows, found: rows, total: body.total_rows };
    const absent = (expected ?? []).filter((value) => !rows.some((row) => row.value === value));
    rows.push(...absent.map((value) => rowOf(value, Object.fromEntries(list.metrics.map((metric) => [metric, 0])))));
    return pageOf(id, rows, (row) => `${row.text} ${row.value}`);
  });

  const { search } = paging(id);
  // The translated values are single words, and the first cell of their lines.
  const keepsLine = (/** @type {string} */ line) => Boolean(page.body?.found.some((row) => line.replace(/^["']+/, "").startsWith(row.value)));
  /** @type {Download} */
  const download = { ...request, query: { ...request.query, limit: "all" } };
  if (search && TRANSLATED.includes(dimension)) download.keepsLine = keepsLine;
  else download.query.search = search;

  /** @type {Metric[]} */
  const tallied = [dimension === "event" ? "count" : "pv", "uv"];
  // Most sites' events have no value, and a column of zeros says nothing.
  const metrics = (isDetail ? list.metrics : tallied).filter((metric) => metric !== "value" || answer.body?.rows.some((row) => row.value));
  const heading = list.heading ?? dimensionName(dimension);
  return { download, page, table: ranking({ id, heading, columns: metrics.map(column), page, empty }) };
}
