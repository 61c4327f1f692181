// One counter at a time: its curve, and its largest values by a label.

import { note, oneOf } from "./address.js";
import { get } from "./api.js";
import { Card, choices, nothing, ranking } from "./card.js";
import { Chart } from "./chart.js";
import { addDays, length, monthStart, wholeMonths, wholeYears } from "./days.js";
import { html, replace, setOptions } from "./dom.js";
import * as format from "./format.js";

/** @typedef {"hour" | "day" | "month" | "year"} Step */

const LADDER = ["1m", "5m", "hour", "day", "month", "year"];
const MOST_BARS = 400;
const TOP = 50;

/** @type {Record<Step, {prefix: number, tick: (start: string) => string, label: (start: string) => string}>} */
const STEPS = {
  hour: { prefix: 13, tick: format.clock, label: format.dateAndClock },
  day: { prefix: 10, tick: format.shortDate, label: format.longDate },
  month: { prefix: 7, tick: format.month, label: format.month },
  year: { prefix: 4, tick: (start) => start.slice(0, 4), label: (start) => start.slice(0, 4) },
};

/** @returns {Panel} */
export function counters() {
  const card = new Card("counters", "Counters");
  const chart = new Chart("counters");
  const picker = html("select", { "aria-label": "Counter" });
  const labels = html("div");
  card.controls.append(picker, labels);

  /** @param {View} view */
  function update(view) {
    const { site } = view;
    card.element.hidden = !site.counters.length;
    if (card.element.hidden) return;
    const names = site.counters.map(({ counter }) => counter);
    const name = oneOf("counter", names) ?? (names.includes("usage") ? "usage" : names[0]);
    const counter = site.counters[names.indexOf(name)];
    const by = oneOf("by", counter.labels) ?? counter.labels.at(0);

    /** @param {Record<string, string | undefined>} changes */
    const choose = (changes) => {
      note(changes);
      update(view);
    };
    setOptions(picker, names.map((known) => [known, known]), name);
    picker.onchange = () => choose({ counter: picker.value, by: undefined });
    replace(labels, counter.labels.length > 1 && choices("Label", counter.labels.map((label) => [label, label]), by, (label) => choose({ by: label })));

    const { step, days } = finestKept(counter, view.days, site.today);
    const path = `stats/counters/${encodeURIComponent(name)}`;
    const query = { site: site.site, ...days };
    card.offer({ path, query: { ...query, step, by: counter.labels.join() || undefined }, name });
    /** @type {Promise<[CounterRows, CounterRows]>} */
    const answers = Promise.all([get(path, { ...query, step, limit: MOST_BARS }), get(path, { ...query, by, sort: "count", limit: TOP })]);
    card.load(answers, ([curve, top]) => {
      if (!top.total) return [nothing("Nothing was counted in these days. Your server adds to this counter with ", html("code", {}, `POST /count/${name}`), ".")];
      const widened = length(days) > length(view.days) && `, shown in whole ${step}s`;
      const summary = html("p", { class: "now" }, html("b", {}, format.number(top.total)), ` in ${format.range(days)}`, widened);
      const rows = top.rows.map((row) => ({ name: by ? row.labels[by] : name, figures: [row.count] }));
      const bars = chart.show({ name, bars: true, ...series(curve, step, days, view.now) });
      return [html("div", { class: "split" }, html("div", {}, summary, bars), ranking([by ?? "Counter", "Count"], rows))];
    });
  }

  return { element: card.element, update };
}

/**
 * The API refuses a range whose detail has been rolled up, so this widens it to what is kept.
 * @param {Counter} counter
 * @param {Days} days
 * @param {string} today
 * @returns {{step: Step, days: Days}}
 */
function finestKept({ keep }, days, today) {
  /** @type {(step: Step, from: string) => boolean} */
  const kept = (step, from) =>
    keep.some((rung) => LADDER.indexOf(rung.step) <= LADDER.indexOf(step) && (rung.days === null || addDays(firstEnd(rung.step, from), rung.days) > today));
  const months = wholeMonths(days);
  if (length(days) === 1 && kept("hour", days.from)) return { step: "hour", days };
  if (length(days) <= MOST_BARS && kept("day", days.from)) return { step: "day", days };
  if (length(months) <= MOST_BARS * 28 && kept("month", months.from)) return { step: "month", days: months };
  // With no coarser step to turn to, the API's refusal says what can be had.
  return kept("year", wholeYears(days).from) ? { step: "year", days: wholeYears(days) } : { step: "day", days };
}

/**
 * The day on which the first window of a range ends; its days are counted from then.
 * @param {string} step
 * @param {string} from
 */
function firstEnd(step, from) {
  if (step === "year") return monthStart(from, 12);
  if (step === "month") return monthStart(from, 1);
  return addDays(from, step === "day" ? 1 : 0);
}

/**
 * The answer has no rows for empty windows, so the axis is laid out here.
 * @param {CounterRows} curve
 * @param {Step} step
 * @param {Days} days
 * @param {string} now
 * @returns {Pick<ChartData, "points" | "ticks">}
 */
function series({ rows }, step, days, now) {
  const { prefix, tick, label } = STEPS[step];
  const starts = windowStarts(step, days);
  const current = now.slice(0, prefix);
  const points = starts
    .filter((start) => start.slice(0, prefix) <= current)
    .map((start) => {
      const name = start.slice(0, prefix);
      // The hour that a clock change repeats has two rows.
      const value = rows.filter((row) => row.start.startsWith(name)).reduce((sum, row) => sum + row.count, 0);
      return { label: label(start), value, open: name === current };
    });
  return { points, ticks: starts.map(tick) };
}

/**
 * @param {Step} step
 * @param {Days} days
 */
function windowStarts(step, { from, to }) {
  if (step === "hour") return Array.from({ length: 24 }, (_, hour) => `${from}T${String(hour).padStart(2, "0")}:00`);
  const starts = [];
  for (let start = from; start <= to; start = firstEnd(step, start)) starts.push(start);
  return starts;
}
