// Each metric's name and number format.

import * as format from "../core/format.js";
import { t } from "../core/language.js";

/** The metrics that rest on a count of distinct visitors, addresses or readers. */
const DISTINCT_COUNTS = ["uv", "ip", "views", "views_per_visitor"];

/**
 * @param {Metric} metric
 * @param {boolean} [estimated] The answer's field of that name. It applies to distinct counts only.
 * @returns {Column}
 */
export function column(metric, estimated) {
  const names = {
    uv: t("Visitors"),
    visits: t("Visits"),
    pv: t("Page views"),
    ip: t("IP addresses"),
    views: t("Readers"),
    events: t("Times"),
    count: t("Count"),
    value: t("Value"),
    bounce_rate: t("Bounce rate"),
    conversion_rate: t("Conversion"),
    visit_duration: t("Visit duration"),
    views_per_visitor: t("Views per visitor"),
  };
  const name = estimated && DISTINCT_COUNTS.includes(metric) ? t("{name} (est.)", { name: names[metric] }) : names[metric];
  if (metric.endsWith("_rate")) return { metric, name, format: format.percent, axis: format.percent, unit: () => 0.01 };
  if (metric === "visit_duration") return { metric, name, format: format.duration, axis: format.duration, unit: (highest) => (highest > 100 ? 60 : 1) };
  return { metric, name, format: metric === "value" ? format.amount : format.number, axis: format.compact };
}
