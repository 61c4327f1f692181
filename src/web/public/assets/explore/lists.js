// The ranked list of one dimension's values.

import { mapAnswer } from "../core/answers.js";
import { pageOf, pageQuery, paging, resetPaging } from "../parts/paging.js";
import { ranking } from "../parts/ranking.js";
import { askFigures } from "./capabilities.js";
import { NONE, TRANSLATED, dimensionName, valueName } from "./dimensions.js";
import { filterQuery, narrowTo } from "./filters.js";
import { column } from "./metrics.js";

/** The `limit` that fetches a short list whole: more than there are countries or goals. */
const WHOLE_LIST = 1000;

/**
 * The list's own metrics if the server offers them in that order, and else the two that every list has.
 * @param {View} view
 * @param {DimensionList} list
 * @returns {Metric[]}
 */
function metricsOf({ capabilities }, { dimension, metrics }) {
  const areOffered = capabilities.sorts.includes(metrics[0]) && metrics.every((metric) => capabilities.metrics.includes(metric));
  return areOffered ? metrics : [dimension === "event" ? "events" : "pv", "uv"];
}

/**
 * @param {View} view
 * @param {DimensionList} list
 * @returns {Download}
 */
function requestOf(view, list) {
  const { site, days, capabilities, filters } = view;
  const { dimension, skipsNone, rowFilters = [] } = list;
  const own = skipsNone ? [...rowFilters, { dimension, value: NONE, isNegated: true }] : rowFilters;
  const query = { site: site.site, ...days, precision: capabilities.precision, by: dimension, metrics: metricsOf(view, list).join() };
  return { path: "stats/query", query: { ...query, ...(capabilities.filters && filterQuery(filters, { rowFilters: own })) }, name: dimension };
}

/**
 * @param {View} view
 * @param {DimensionList} list
 */
export function dimensionList(view, list) {
  const { id, dimension, empty, expected } = list;
  const request = requestOf(view, list);
  const isWhole = TRANSLATED.includes(dimension) || expected !== undefined;
  /** @type {Answered<ListAnswer>} */
  const answer = askFigures(view, request.path, { ...request.query, ...(isWhole ? { limit: WHOLE_LIST } : pageQuery(id)) });

  /** @param {string} value */
  const narrow = (value) => narrowTo({ dimension, value }, resetPaging(id));
  /** @type {(value: string, figures: Figures) => RankedRow & {value: string}} */
  const rowOf = (value, figures) => ({
    value,
    figures,
    text: valueName(dimension, value),
    pick: view.capabilities.filters ? () => (list.pick ?? narrow)(value) : undefined,
    isPicked: view.filters.some((filter) => filter.dimension === dimension && filter.value === value && !filter.isNegated),
  });
  const page = mapAnswer(answer, (body) => {
    const rows = body.rows.map((row) => rowOf(String(row[dimension]), row));
    if (!isWhole) return { rows, found: rows, total: body.total_rows };
    const absent = (expected ?? []).filter((value) => !rows.some((row) => row.value === value));
    rows.push(...absent.map((value) => rowOf(value, Object.fromEntries(list.metrics.map((metric) => [metric, 0])))));
    return pageOf(id, rows, (row) => `${row.text} ${row.value}`);
  });

  const { search } = paging(id);
  // The server cannot search translations, so the CSV is filtered here. Each line starts with its value, a single word.
  const keepsLine = (/** @type {string} */ line) => Boolean(page.body?.found.some((row) => line.replace(/^["']+/, "").startsWith(row.value)));
  /** @type {Download} */
  const download = { ...request, query: { ...request.query, limit: "all" } };
  if (search && TRANSLATED.includes(dimension)) download.keepsLine = keepsLine;
  else download.query.search = search;

  // Most sites' events have no value, and a column of zeros says nothing.
  const metrics = metricsOf(view, list).filter((metric) => metric !== "value" || answer.body?.rows.some((row) => row.value));
  const heading = list.heading ?? dimensionName(dimension);
  const columns = metrics.map((metric) => column(metric, answer.body?.estimated));
  return { download, page, table: ranking({ id, heading, columns, page, empty }) };
}
