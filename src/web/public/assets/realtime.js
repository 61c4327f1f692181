// The last half hour.

import { Card } from "./card.js";
import { Chart } from "./chart.js";
import { html, replace } from "./dom.js";
import { amount, clock, number } from "./format.js";

/** @returns {Panel} */
export function realtime() {
  const card = new Card("realtime", "Right now");
  const chart = new Chart("realtime");
  const summary = html("p", { class: "now" });
  card.body.append(summary, chart.element);

  /** @param {View} view */
  function update({ realtime: { pv, uv, points } }) {
    replace(summary, html("b", {}, number(uv)), ` ${uv === 1 ? "visitor" : "visitors"} and ${amount(pv, "page view")} in the last 5 minutes`);
    chart.show({
      name: "Page views per minute",
      bars: true,
      ticks: points.map((point) => clock(point.start)),
      points: points.map((point, index) => ({ label: clock(point.start), value: point.pv, open: index === points.length - 1 })),
    });
  }

  return { element: card.element, update };
}
