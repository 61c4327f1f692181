// The headline figures against the previous period, and their curve.

import { goToDays, go, note, oneOf } from "./address.js";
import { get } from "./api.js";
import { Card, choices, problem } from "./card.js";
import { Chart } from "./chart.js";
import { length, shift } from "./days.js";
import { html, replace } from "./dom.js";
import * as format from "./format.js";

/** @typedef {"day" | "hour" | "minute"} Step */

/** @type {Record<Metric, string>} */
const NAMES = { pv: "Page views", uv: "Visitors", ip: "IP addresses" };
/** @type {Metric[]} */
const METRICS = ["pv", "uv", "ip"];
/** @type {{step: Step, label: string, path: string, mostDays: number}[]} */
const STEPS = [
  { step: "day", label: "Daily", path: "stats/daily", mostDays: Infinity },
  { step: "hour", label: "Hourly", path: "stats/hourly", mostDays: 31 },
  { step: "minute", label: "By minute", path: "stats/minutely", mostDays: 7 },
];

/** @returns {Panel} */
export function traffic() {
  const card = new Card("traffic", "Traffic");
  const chart = new Chart("traffic");

  /** @param {View} view */
  function update(view) {
    const { site, days } = view;
    const steps = STEPS.filter(({ mostDays }) => length(days) <= mostDays);
    const asked = oneOf("step", steps.map(({ step }) => step)) ?? (length(days) === 1 ? "hour" : "day");
    const { step, path } = steps.find((known) => known.step === asked) ?? STEPS[0];
    // Minute curves hold page views only.
    const metric = step === "minute" ? "pv" : (oneOf("metric", METRICS) ?? "pv");
    const minutes = length(days) === 1 ? 1 : length(days) <= 3 ? 5 : 15;
    const query = { site: site.site, step: step === "minute" ? `${minutes}m` : undefined };

    /** @param {Record<string, string | undefined>} changes */
    const choose = (changes) => {
      note(changes);
      update(view);
    };
    replace(card.controls, choices("Step", steps.map((known) => [known.step, known.label]), step, (value) => choose({ step: value })));
    card.offer({ path, query: { ...query, ...days }, name: path.slice("stats/".length) });

    const previous = shift(days, -1);
    /** @type {Promise<Curve>} */
    const curve = get(path, { ...query, ...days });
    /** @type {Promise<Curve>} */
    const earlierCurve = get(path, { ...query, ...previous });
    /** @type {Promise<Curve>} */
    const totals = step === "minute" ? get("stats/daily", { site: site.site, ...days }) : curve;
    const earlierTotals = comparable(view, previous, step === "minute" ? undefined : earlierCurve);

    card.load(Promise.allSettled([totals, earlierTotals, curve, earlierCurve]), ([now, then, line, earlierLine]) => {
      if (now.status === "rejected") throw now.reason;
      const total = now.value.total;
      const before = then.status === "fulfilled" ? then.value.total : undefined;
      const tiles = METRICS.map((name) => {
        const onclick = () => choose({ metric: name, step: step === "minute" && name !== "pv" ? undefined : oneOf("step", [step]) });
        const state = { "aria-pressed": String(name === metric), "data-focus": name, "data-metric": name };
        return html("button", { type: "button", class: "tile", ...state, onclick }, ...tile(NAMES[name], total[name], before?.[name]));
      });
      const depth = html("div", { class: "tile" }, ...tile("Views per visitor", perVisitor(total), before && perVisitor(before)));
      const figures = html("div", { class: "tiles" }, ...tiles, depth);
      if (line.status === "rejected") return [figures, problem(line.reason)];

      const earlier = earlierLine.status === "fulfilled" && earlierLine.value.points.some((point) => point.pv) ? earlierLine.value.points : [];
      const name = step === "minute" ? `Page views per ${minutes === 1 ? "minute" : `${minutes} minutes`}` : NAMES[metric];
      return [figures, chart.show({ name, ...series(view, step, metric, line.value.points, earlier) }), legend(view, previous, earlier.length > 0, total)];
    });
  }

  return { element: card.element, update };
}

/**
 * The previous period's totals. While today is in progress, they stop at the same hour: else every
 * morning would look like a collapse.
 * @param {View} view
 * @param {Days} previous
 * @param {Promise<Curve>} [whole] The whole previous period, if it has been asked for already.
 * @returns {Promise<Curve>}
 */
function comparable({ site, days, now }, previous, whole) {
  if (days.to !== site.today || length(days) > 31) return whole ?? get("stats/daily", { site: site.site, ...previous });
  return get("stats/hourly", { site: site.site, from: previous.from, to: `${previous.to}T${format.clock(now)}:59` });
}

/** @param {Figures} figures */
const perVisitor = ({ pv, uv }) => (uv ? pv / uv : 0);

/**
 * @param {string} name
 * @param {number} value
 * @param {number} [before]
 */
function tile(name, value, before) {
  const change = before ? value / before - 1 : 0;
  const [trend, arrow] = change > 0 ? ["up", "↑"] : change < 0 ? ["down", "↓"] : ["flat", ""];
  const text = value < 10_000_000 ? format.number(value) : format.compact(value);
  return [
    html("span", { class: "name" }, name),
    html("span", { class: "value", title: format.number(value) }, text),
    before
      ? html("span", { class: "change" }, html("b", { class: trend }, `${arrow} ${format.percent(Math.abs(change))}`), ` from ${format.number(before)}`)
      : html("span", { class: "change" }, before === 0 ? "None before" : "No comparison"),
  ];
}

/**
 * @param {View} view
 * @param {Step} step
 * @param {Metric} metric
 * @param {Point[]} all
 * @param {Point[]} earlier
 * @returns {Omit<ChartData, "name">}
 */
function series({ site, days, now }, step, metric, all, earlier) {
  const label = step === "day" ? format.longDate : format.dateAndClock;
  const dayTick = length(days) > 400 ? format.month : format.shortDate;
  const tick = step === "day" ? dayTick : length(days) === 1 ? format.clock : format.dateAndClock;
  const begun = all.filter((point) => Date.parse(point.start) <= Date.parse(now));
  const points = begun.map((point, index) => ({
    label: label(point.start),
    value: point[metric],
    open: index === begun.length - 1 && days.to >= site.today,
    before: earlier[index] && { label: label(earlier[index].start), value: earlier[index][metric] },
  }));
  /** @param {number} index */
  const openDay = (index) => goToDays({ from: all[index].start.slice(0, 10), to: all[index].start.slice(0, 10) });
  return { points, ticks: all.map((point) => tick(point.start)), onPick: length(days) > 1 ? openDay : undefined };
}

/**
 * @param {View} view
 * @param {Days} previous
 * @param {boolean} compared
 * @param {Figures} total
 */
function legend({ site, days }, previous, compared, total) {
  const showAll = html("button", { type: "button", class: "link", onclick: () => go({ period: "all", from: undefined, to: undefined }) }, "Show all time");
  return html(
    "p",
    { class: "legend" },
    html("span", { class: "key" }, format.range(days)),
    compared && html("span", { class: "key before" }, format.range(previous)),
    !total.pv && html("span", {}, "No page views in these days. ", showAll),
    html("span", { class: "zone" }, site.timezone),
  );
}
