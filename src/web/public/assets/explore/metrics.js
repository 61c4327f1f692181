// Each figure's name, and how it is written.

import * as format from "../core/format.js";
import { t } from "../core/language.js";

/**
 * @param {Metric} metric
 * @returns {Column}
 */
export function column(metric) {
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
  const name = names[metric];
  if (metric.endsWith("_rate")) return { metric, name, format: format.percent, axis: format.percent, unit: () => 0.01 };
  if (metric === "visit_duration") return { metric, name, format: format.duration, axis: format.duration, unit: (highest) => (highest > 100 ? 60 : 1) };
  return { metric, name, format: metric === "value" ? format.amount : format.number, axis: format.compact };
}
