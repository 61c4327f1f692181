// Lays the panels out and tells them when to ask again.

import { counters } from "./counters.js";
import { html, replace } from "./dom.js";
import { amount, longDate } from "./format.js";
import { intake } from "./intake.js";
import { jobs } from "./jobs.js";
import { articles, countries, devices, pages, sources } from "./lists.js";
import { realtime } from "./realtime.js";
import { toolbar } from "./toolbar.js";
import { traffic } from "./traffic.js";
import { welcome } from "./welcome.js";

const REFRESH_MS = 60_000;

/**
 * @param {string[]} sites
 * @returns {{element: HTMLElement, update(view: View, force: boolean): void}}
 */
export function board(sites) {
  const top = toolbar(sites);
  const greeting = welcome();
  const now = realtime();
  const readers = articles();
  const visits = [traffic(), pages(), sources(), devices(), countries()];
  const events = [counters(), intake(), jobs()];
  const all = [greeting, ...visits, readers, now, ...events];
  const footer = html("footer");
  const element = html("div", {}, top.element, html("div", { class: "grid" }, ...all.map((panel) => panel.element)), footer);
  let shown = "";
  let loadedAt = 0;

  /**
   * @param {View} view
   * @param {boolean} force
   */
  function update(view, force) {
    const { site, days } = view;
    const empty = site.first_date === null;
    greeting.element.hidden = !empty;
    for (const panel of [...visits, now]) panel.element.hidden = empty;
    element.classList.toggle("empty", empty);
    document.title = `${site.site} · hitmeter`;
    for (const panel of [top, greeting, now]) panel.update(view);
    const { pv, uv } = site.lifetime;
    replace(footer, site.first_date && `${amount(pv, "page view")} and ${amount(uv, "visitor")} in all. Counting since ${longDate(site.first_date)}.`);

    // While a site waits for its first hit, the intake is what explains a hit that did not count.
    const subject = JSON.stringify([site.site, days, empty]);
    const stale = empty || (days.to >= site.today && performance.now() - loadedAt > REFRESH_MS);
    if (!force && !stale && subject === shown) return;
    shown = subject;
    loadedAt = performance.now();
    for (const panel of [...(empty ? [] : visits), readers, ...events]) panel.update(view);
  }

  return { element, update };
}
