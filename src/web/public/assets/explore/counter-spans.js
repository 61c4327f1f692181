// The range and step at which a counter can answer, since its older days are rolled up.

import { addDays, dayCount, wholeMonths, wholeYears } from "../core/days.js";
import { dayAfter } from "./steps.js";

const LADDER = ["1m", "5m", "hour", "day", "month", "year"];
export const MOST_BARS = 400;

/**
 * The API refuses a range whose detail has been rolled up, so this widens it to what is kept.
 * @param {Counter} counter
 * @param {Days} days
 * @param {string} today
 * @returns {CounterSpan[]} Finest first.
 */
export function keptSpans({ keep }, days, today) {
  /** @param {CounterSpan} span */
  const isKept = ({ step, days: { from } }) =>
    keep.some((rung) => {
      // A window's days are counted from its end.
      const end = LADDER.indexOf(rung.step) < LADDER.indexOf("day") ? from : dayAfter(rung.step, from);
      return LADDER.indexOf(rung.step) <= LADDER.indexOf(step) && (rung.days === null || addDays(end, rung.days) > today);
    });
  /** @type {(CounterSpan & {mostDays: number})[]} */
  const ladder = [
    { step: "hour", days, mostDays: 1 },
    { step: "day", days, mostDays: 120 },
    { step: "month", days, mostDays: isKept({ step: "day", days }) ? MOST_BARS * 28 : 0 },
    { step: "month", days: wholeMonths(days), mostDays: MOST_BARS * 28 },
    { step: "year", days: wholeYears(days), mostDays: Infinity },
  ];
  const spans = ladder.filter((span) => dayCount(span.days) <= span.mostDays && isKept(span));
  // With no step to turn to, the API's refusal stands.
  return spans.length ? spans : [{ step: "day", days }];
}

/**
 * An answer has no rows for empty windows, so the axis is laid out here.
 * @param {CounterSpan} span
 */
export function windowStarts({ step, days: { from, to } }) {
  if (step === "hour") return Array.from({ length: 24 }, (_, hour) => `${from}T${String(hour).padStart(2, "0")}:00`);
  const starts = [];
  for (let start = from; start <= to; start = dayAfter(step, start)) starts.push(start);
  return starts;
}

/**
 * What the starts of a window's rows begin with. The hour that a clock change repeats has two rows.
 * @param {Step} step
 * @param {string} start
 */
export const windowName = (step, start) => start.slice(0, { minute: 16, hour: 13, day: 10, week: 10, month: 7, year: 4 }[step]);
