// The only screen for a key with labels: the counts that have those labels.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { card, placeholder } from "../parts/card.js";
import { siteTitle } from "../parts/site-title.js";
import { counters } from "./counters.js";
import { rangePicker } from "./range-picker.js";
import { chosenRange } from "./range.js";

/**
 * @param {SiteContext} context
 * @param {CountingSite} site
 * @returns {Child[]}
 */
export function ownUsage(context, site) {
  const ownLabels = context.access?.labels ?? {};
  const range = chosenRange(site);
  const { picker, datesForm } = rangePicker(site, range);
  const chips = Object.entries(ownLabels).map(([label, value]) => h("div", { class: "chip fixed" }, label, h("b", {}, h("bdi", {}, value))));
  const panel = counters({ site, days: range.days, now: `${site.today}T23:59`, filters: [], ownLabels });
  return [
    h("div", { class: "toolbar", tabindex: -1 }, siteTitle(context), h("div", { class: "tools" }, picker), datesForm),
    h("div", { id: "filters" }, h("div", { class: "chips" }, ...chips)),
    h("div", { class: "grid" }, panel ?? card({ id: "counters", title: t("Counters"), isWide: true }, placeholder(t("Nothing was counted in these days.")))),
  ];
}
