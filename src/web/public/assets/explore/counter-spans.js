// Chooses a range and a step that a counter can answer, given that its older days are rolled up.

import { addDays, dayCount, wholeMonths, wholeYears } from "../core/days.js";
import { dayAfter } from "./steps.js";

const STEPS = ["1m", "5m", "hour", "day", "month", "year"];
export const MAX_BARS = 400;

/**
 * The API refuses a step that has been rolled up, so this widens the range to the steps that are kept.
 * @param {Counter} counter
 * @param {Days} days
 * @param {string} today
 * @returns {CounterSpan[]} Finest first.
 */
export function keptSpans({ keep }, days, today) {
  /** @param {CounterSpan} span */
  const isKept = ({ step, days: { from } }) =>
    keep.some((tier) => {
      // A window's retention runs from its end.
      const end = STEPS.indexOf(tier.step) < STEPS.indexOf("day") ? from : dayAfter(tier.step, from);
      return STEPS.indexOf(tier.step) <= STEPS.indexOf(step) && (tier.days === null || addDays(end, tier.days) > today);
    });
  /** @type {(CounterSpan & {maxDays: number})[]} */
  const candidates = [
    { step: "hour", days, maxDays: 1 },
    { step: "day", days, maxDays: 120 },
    { step: "month", days, maxDays: isKept({ step: "day", days }) ? MAX_BARS * 28 : 0 },
    { step: "month", days: wholeMonths(days), maxDays: MAX_BARS * 28 },
    { step: "year", days: wholeYears(days), maxDays: Infinity },
  ];
  const spans = candidates.filter((span) => dayCount(span.days) <= span.maxDays && isKept(span));
  // If no step is kept, ask anyway and show the API's refusal.
  return spans.length ? spans : [{ step: "day", days }];
}

/**
 * The start of every window in the span. An answer has no rows for empty windows, so it cannot give the axis.
 * @param {CounterSpan} span
 */
export function windowStarts({ step, days: { from, to } }) {
  if (step === "hour") return Array.from({ length: 24 }, (_, hour) => `${from}T${String(hour).padStart(2, "0")}:00`);
  const starts = [];
  for (let start = from; start <= to; start = dayAfter(step, start)) starts.push(start);
  return starts;
}

/**
 * A window's start, cut to its step. The two rows of an hour that clocks repeat get the same name.
 * @param {Step} step
 * @param {string} start
 */
export const windowName = (step, start) => start.slice(0, { minute: 16, hour: 13, day: 10, week: 10, month: 7, year: 4 }[step]);
