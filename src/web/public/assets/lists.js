// The top lists: pages, sources, articles, devices and countries.

import { note, oneOf } from "./address.js";
import { get } from "./api.js";
import { Card, choices, nothing, ranking } from "./card.js";
import { html, replace } from "./dom.js";
import { capitalised, country } from "./format.js";

const SHORT = 8;
const LONG = 200;
const CSV_ROWS = 1000;

/** @typedef {{dimension: string, label: string, empty: string, name?: (value: string) => string}} List */

const NO_VIEWS = "No page views in these days.";
const NO_AGENTS = "No page view in these days came with a browser's user agent.";

/** @param {string} part */
const campaign = (part) => ({ dimension: `utm_${part}`, label: capitalised(part), empty: `No visit came with utm_${part} in its link.` });

export const pages = () => topLists("pages", "Pages", [{ dimension: "page", label: "Page", empty: NO_VIEWS }]);

export const sources = () =>
  topLists("sources", "Sources", [
    { dimension: "referrer", label: "Referrer", empty: "No visit came by a link from another site." },
    ...["source", "medium", "campaign"].map(campaign),
  ]);

export const articles = () =>
  topLists("articles", "Articles", [
    { dimension: "article", label: "Article", empty: "No article was read. To count one, put data-hitmeter-article on an element of its page." },
  ]);

export const devices = () =>
  topLists("devices", "Devices", [
    { dimension: "browser", label: "Browser", empty: NO_AGENTS },
    { dimension: "os", label: "System", empty: NO_AGENTS },
    { dimension: "device", label: "Type", empty: NO_AGENTS, name: capitalised },
  ]);

/** @returns {Panel} */
export function countries() {
  const list = topLists("countries", "Countries", [
    { dimension: "country", label: "Country", empty: "No country is known. Run “hitmeter geoip update” on the server, and new page views get one.", name: country },
  ]);
  // The database's licence asks for this link wherever its results are shown.
  const creditLine = html("p", { class: "credit" });
  list.element.append(creditLine);

  /** @param {View} view */
  function update(view) {
    const credit = view.site.country_credit;
    replace(creditLine, credit && html("a", { href: credit.url, rel: "noreferrer", "data-focus": "credit" }, credit.text));
    list.update(view);
  }

  return { element: list.element, update };
}

/**
 * @param {string} id
 * @param {string} title
 * @param {List[]} lists
 * @returns {Panel}
 */
function topLists(id, title, lists) {
  const card = new Card(id, title);
  card.element.classList.add("list");
  let limit = SHORT;

  /** @param {View} view */
  function update(view) {
    const asked = oneOf(id, lists.map((list) => list.dimension));
    const { dimension, label, empty, name = String } = lists.find((list) => list.dimension === asked) ?? lists[0];
    if (lists.length > 1) {
      const choose = (/** @type {string} */ value) => {
        note({ [id]: value });
        update(view);
      };
      replace(card.controls, choices(title, lists.map((list) => [list.dimension, list.label]), dimension, choose));
    }

    const path = `stats/top/${dimension}`;
    const query = { site: view.site.site, ...view.days };
    card.offer({ path, query: { ...query, limit: CSV_ROWS }, name: dimension });
    const toggle = () => {
      limit = limit === SHORT ? LONG : SHORT;
      update(view);
    };
    // One row more than is shown tells whether there are more.
    card.load(get(path, { ...query, limit: limit + 1 }), (/** @type {TopList} */ { rows }) => {
      if (!rows.length) return [nothing(empty)];
      const shown = rows.slice(0, limit).map((row) => ({ name: name(row.value), figures: [row.pv, row.views ?? row.uv ?? 0] }));
      const more = html("button", { type: "button", class: "link more", "data-focus": "more", onclick: toggle }, limit === SHORT ? "Show more" : "Show less");
      return [ranking([label, "Page views", dimension === "article" ? "Readers" : "Visitors"], shown), rows.length > SHORT && more];
    });
  }

  return { element: card.element, update };
}
