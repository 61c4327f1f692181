// The questions behind the headline figures, put to detail or to the tallies.

import { ask, mapAnswer } from "../core/answers.js";
import { dayCount } from "../core/days.js";
import * as format from "../core/format.js";
import { filterQuery } from "./filters.js";

/** @type {Metric[]} */
export const DETAIL_METRICS = ["uv", "visits", "pv", "bounce_rate", "visit_duration"];
/** @type {Metric[]} */
export const TALLIED_METRICS = ["uv", "pv", "ip"];
/** The tallies can end within a day only by way of an hourly curve, which is long past this. */
const MOST_HOURLY_DAYS = 92;

/** @param {Days} days */
export const minutesPerPoint = (days) => (dayCount(days) === 1 ? 1 : dayCount(days) <= 3 ? 5 : 15);

/**
 * @param {View} view
 * @param {Days} days
 * @param {Step} [step] Detail needs none for its totals.
 * @returns {Download}
 */
export function curveRequest({ site: { site }, basis, filters }, days, step) {
  const query = { site, ...days };
  if (step === "minute") return { path: "stats/minutely", query: { ...query, step: `${minutesPerPoint(days)}m` }, name: "minutely" };
  if (basis === "detail") return { path: "stats/query", query: { ...query, step, metrics: DETAIL_METRICS.join(), ...filterQuery(filters) }, name: "traffic" };
  if (step === "hour") return { path: "stats/hourly", query, name: "hourly" };
  return { path: "stats/daily", query: { ...query, step }, name: "daily" };
}

/**
 * @param {Download} request
 * @param {string} [question]
 * @returns {Answered<Curve>}
 */
export function askCurve({ path, query }, question) {
  /** @type {Answered<{total: Figures, points?: Point[], rows?: Point[]}>} */
  const answer = ask(path, query, question);
  return mapAnswer(answer, ({ total, points, rows }) => ({ total, points: points ?? rows ?? [] }));
}

/**
 * The totals of the period before, and the time of day at which they stop, if they do.
 * @param {View} view
 * @param {{days: Days, endsEarly: boolean}} like
 * @param {Step} step
 */
export function askEarlierTotals(view, { days, endsEarly }, step) {
  const isDetail = view.basis === "detail";
  if (!endsEarly || (!isDetail && dayCount(days) > MOST_HOURLY_DAYS)) return { answer: askCurve(curveRequest(view, days, step)), until: undefined };
  const until = isDetail ? format.clock(view.now) : `${format.clock(view.now).slice(0, 2)}:59`;
  const whole = curveRequest(view, days, isDetail ? undefined : "hour");
  const request = { ...whole, query: { ...whole.query, to: `${days.to}T${until}:59` } };
  return { answer: askCurve(request, `so far ${JSON.stringify(whole)}`), until };
}
