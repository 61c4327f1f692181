// One counter at a time: its curve, and its largest values by a label.

import { note, oneOf } from "./address.js";
import { get, statusOf } from "./api.js";
import { Card, choices, nothing, ranking } from "./card.js";
import { Chart } from "./chart.js";
import { addDays, length, monthStart, wholeMonths, wholeYears } from "./days.js";
import { html, replace, setOptions } from "./dom.js";
import * as format from "./format.js";

/** @typedef {"hour" | "day" | "month" | "year"} Step */
/** @typedef {{step: Step, days: Days}} Span */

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

    const path = `stats/counters/${encodeURIComponent(name)}`;
    /**
     * Raising a counter's days brings no detail back, so a span that seems kept may be refused.
     * @param {Span[]} spans
     * @returns {Promise<[Span, CounterRows, CounterRows]>}
     */
    const ask = ([span, ...coarser]) => {
      const query = { site: site.site, ...span.days };
      /** @type {Promise<CounterRows>[]} */
      const [curve, top] = [get(path, { ...query, step: span.step, limit: MOST_BARS }), get(path, { ...query, by, sort: "count", limit: TOP })];
      return Promise.all([span, curve, top]).catch((error) => (statusOf(error) === 400 && coarser.length ? ask(coarser) : Promise.reject(error)));
    };
    card.load(ask(keptSpans(counter, view.days, site.today)), ([{ step, days }, curve, top]) => {
      card.offer({ path, query: { site: site.site, ...days, step, by: counter.labels.join() || undefined }, name });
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
 * @returns {Span[]} Finest first.
 */
function keptSpans({ keep }, days, today) {
  /** @type {(step: Step, from: string) => boolean} */
  const kept = (step, from) =>
    keep.some((rung) => LADDER.indexOf(rung.step) <= LADDER.indexOf(step) && (rung.days === null || addDays(firstEnd(rung.step, from), rung.days) > today));
  /** @type {[Span, mostDays: number][]} */
  const ladder = [
    [{ step: "hour", days }, 1],
    [{ step: "day", days }, MOST_BARS],
    [{ step: "month", days: wholeMonths(days) }, MOST_BARS * 28],
    [{ step: "year", days: wholeYears(days) }, Infinity],
  ];
  const spans = ladder.filter(([span, mostDays]) => length(span.days) <= mostDays && kept(span.step, span.days.from)).map(([span]) => span);
  // With no step to turn to, the API's refusal says what can be had.
  return spans.length ? spans : [{ step: "day", days }];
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
