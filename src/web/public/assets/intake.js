// What became of every event: the place to look when a number seems low.

import { get } from "./api.js";
import { Card, nothing } from "./card.js";
import { html } from "./dom.js";
import { amount, number } from "./format.js";

/** @type {Record<string, [label: string, meaning: string]>} */
const OUTCOMES = {
  counted: ["Counted", "In the figures"],
  bot: ["Bots", "From a crawler or a headless browser"],
  prefetch: ["Prefetched", "Fetched by a browser ahead of time, for a page that nobody had seen"],
  duplicate: ["Duplicates", "Its id had been seen before"],
  foreign_host: ["Foreign host", "From a page that is not among the site's hosts"],
  late: ["Late", "Older than allowed"],
  future: ["Future", "More than 5 minutes ahead"],
  over_limit: ["Over limit", "Past one of the site's daily caps"],
  rejected: ["Rejected", "Malformed"],
};

/** @returns {Panel} */
export function intake() {
  const card = new Card("intake", "Events received");

  /** @param {View} view */
  function update({ site, days }) {
    const query = { site: site.site, ...days };
    card.offer({ path: "stats/intake", query, name: "intake" });
    card.load(get("stats/intake", query), (/** @type {Intake} */ { hits, views, counters }) => {
      const streams = [
        stream("Hits", hits),
        stream("Article views", views),
        ...Object.entries(counters ?? {}).map(([name, outcomes]) => stream(`Counter ${name}`, outcomes)),
      ];
      return streams.some(Boolean) ? streams : [nothing("No event arrived in these days.")];
    });
  }

  return { element: card.element, update };
}

/**
 * @param {string} name
 * @param {Outcomes} outcomes
 */
function stream(name, outcomes) {
  const seen = Object.keys(OUTCOMES).filter((outcome) => outcomes[outcome] > 0);
  if (!seen.length) return null;
  const total = seen.reduce((sum, outcome) => sum + outcomes[outcome], 0);
  const parts = seen.map((outcome) => html("span", { "data-outcome": outcome, "--share": (100 * outcomes[outcome]) / total }));
  const keys = seen.map((outcome) => {
    const [label, meaning] = OUTCOMES[outcome];
    return html("li", { "data-outcome": outcome, title: meaning }, `${label} `, html("b", {}, number(outcomes[outcome])));
  });
  return html(
    "div",
    { class: "stream" },
    html("h3", {}, name, html("span", {}, amount(total, "event"))),
    html("div", { class: "parts", "aria-hidden": "true" }, ...parts),
    html("ul", {}, ...keys),
  );
}
