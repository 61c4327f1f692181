// The steps of a curve: which fit a range, and how their points are named and opened.

import { addDays, dayCount, earlierOf, monthStart, ordered } from "../core/days.js";
import * as format from "../core/format.js";
import { t } from "../core/language.js";
import { goToDays } from "./range.js";

/** @type {{step: Step, leastDays: number, mostDays: number, usualUpTo: number}[]} */
const STEPS = [
  { step: "minute", leastDays: 1, mostDays: 7, usualUpTo: 0 },
  { step: "hour", leastDays: 1, mostDays: 31, usualUpTo: 1 },
  { step: "day", leastDays: 1, mostDays: 3660, usualUpTo: 120 },
  { step: "week", leastDays: 14, mostDays: 3660, usualUpTo: 731 },
  { step: "month", leastDays: 59, mostDays: Infinity, usualUpTo: Infinity },
];

/** @param {Days} days */
export function stepsFor(days) {
  const count = dayCount(days);
  const fitting = STEPS.filter(({ leastDays, mostDays }) => leastDays <= count && count <= mostDays);
  return { fitting: fitting.map(({ step }) => step), usual: fitting.find(({ usualUpTo }) => count <= usualUpTo)?.step ?? "month" };
}

/** @param {Step} step */
export const stepName = (step) => ({ minute: t("By minute"), hour: t("Hourly"), day: t("Daily"), week: t("Weekly"), month: t("Monthly"), year: t("Yearly") })[step];

/**
 * The first day of the next day, week, month or year.
 * @param {string} step A finer one is taken as its day.
 * @param {string} start
 */
export function dayAfter(step, start) {
  if (step === "year") return monthStart(`${start.slice(0, 4)}-01-01`, 12);
  if (step === "month") return monthStart(start, 1);
  return addDays(start.slice(0, 10), step === "week" ? 7 : 1);
}

/**
 * Those of a point's days that are in the range.
 * @param {Step} step
 * @param {string} start
 * @param {Days} days
 * @returns {Days}
 */
export const daysOfPoint = (step, start, days) => ({ from: ordered(start.slice(0, 10), days.from).to, to: earlierOf(addDays(dayAfter(step, start), -1), days.to) });

/**
 * @param {Step} step
 * @param {string} start
 * @param {Days} days
 */
export function pointName(step, start, days) {
  if (step === "week") return format.range(daysOfPoint(step, start, days));
  return { minute: format.dateAndClock, hour: format.dateAndClock, day: format.longDate, month: format.month, year: format.year }[step](start);
}

/**
 * The parts of a chart that follow from its points' starts. Those that have not begun keep their place on the axis.
 * @param {{step: Step, starts: string[], days: Days, now: string, valueAt: (index: number) => number | null}} curve
 * @returns {Pick<Chart, "points" | "slots" | "tick" | "isByClock" | "pick">}
 */
export function timeline({ step, starts, days, now, valueAt }) {
  const isByClock = step === "minute" || step === "hour";
  const today = now.slice(0, 10);
  // A time without an offset is the site's own, as `now` is. With offsets, the hour that clocks repeat is told apart.
  const begun = starts.filter((start) => (start.length > 16 ? Date.parse(start) <= Date.parse(now) : start <= now));
  const points = begun.map((start, index) => ({
    label: () => pointName(step, start, days),
    value: valueAt(index),
    isOpen: index === begun.length - 1 && days.to >= today,
  }));

  /** @param {number} index */
  function tick(index) {
    const start = step === "week" ? daysOfPoint(step, starts[index], days).from : starts[index];
    if (isByClock && (dayCount(days) === 1 || (dayCount(days) <= 4 && format.clock(start) !== "00:00"))) return format.clock(start);
    if (step === "year") return format.year(start);
    return step === "month" || dayCount(days) > 400 ? format.month(start) : format.shortDate(start);
  }

  /** @param {number} index */
  const pick = (index) => goToDays(daysOfPoint(step, starts[index], days));
  return { points, slots: starts.length, tick, isByClock, pick: dayCount(days) > 1 ? pick : undefined };
}
