// Whether a range's figures come from detail or from the tallies. A page never mixes the two.

import { change } from "../core/actions.js";
import { ask } from "../core/answers.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { sentenceGap, t } from "../core/language.js";
import { go, param } from "../core/link.js";
import { confirmFirst } from "../parts/confirm.js";
import { button } from "../parts/controls.js";
import { linkedFilters } from "./filters.js";
import { goToDays } from "./range.js";

const DEFAULT_DETAIL_DAYS = 760;

/**
 * @param {Site} site
 * @param {Days} days
 * @returns {Answered<Basis>}
 */
export function basisOf({ site, detail_from, first_event_date }, days) {
  if (detail_from === null) return { body: "detail is off" };
  if (detail_from > days.from && detail_from > (first_event_date ?? detail_from)) {
    // Only the server knows whether the days without detail are among these.
    const { body, error } = ask("stats/query", { site, ...days, metrics: "pv" });
    if (error?.code === "resolution_unavailable") return { body: "detail has a gap" };
    if (!body) return { error };
  }
  return { body: param("metric") === "ip" && !linkedFilters().length ? "addresses" : "detail" };
}

/**
 * Whether the days reach into those that are another tool's daily totals.
 * @param {Site} site
 * @param {Days} days
 */
export const touchesImported = ({ imported }, days) => imported !== null && imported.from <= days.to && days.from <= imported.to;

/** @param {View} view */
export function basisNote({ basis, site, days, isAdmin, mayReadAll }) {
  /** @param {Child[]} children */
  const note = (...children) => h("div", { id: "basis", class: "note" }, ...children);
  if (basis === "detail") return undefined;
  if (basis === "addresses") {
    const back = button(t("Back to exact figures"), () => go({ metric: undefined }));
    return note(h("p", {}, t("Addresses are counted only in the daily totals, so this page shows those. Visitors and addresses are estimates there.")), back);
  }
  const unapplied = linkedFilters().length > 0 && h("b", {}, t("The filters above are not applied."), sentenceGap());
  const imported = site.imported && touchesImported(site, days) && t("The days of {range} were imported as daily totals. Their visitors are added up day by day, and they have no hours, addresses or detail.", { range: format.range(site.imported) });
  const lack = sentenceGap() + (imported || t("These are daily totals, in which visitors are estimates. Filters, visits, goals and funnels need detail: a record of each page view."));
  if (site.detail_from === null) {
    return note(h("p", {}, unapplied, t("This site keeps no detail."), lack), isAdmin && button(t("Turn detail on"), () => turnDetailOn(site.site)));
  }
  const from = site.detail_from;
  const hasBegun = from <= site.today;
  const since = hasBegun ? t("Some of these days have no detail: it was off then, or they are older than it is kept. No day lacks it from {date} on.", { date: format.date(from) }) : t("Detail is complete from tomorrow.");
  /** @type {Answered<Curve>} */
  const later = hasBegun ? ask("stats/daily", { site: site.site, from, step: "month" }) : {};
  const show = () => goToDays({ from, to: days.to >= from ? days.to : site.today });
  return note(h("p", {}, unapplied, !imported && since, !imported && !mayReadAll && sentenceGap() + t("Some earlier days may show theirs only with a key."), lack), Boolean(later.body?.total.pv) && button(t("Show the days with detail"), show));
}

/** @param {string} site */
function turnDetailOn(site) {
  confirmFirst({
    title: t("Keep detail for {site}?", { site }),
    text: t("From now on each page view and event is kept for {n} days, under a pseudonym. No address is stored. Earlier days get no detail.", { n: DEFAULT_DETAIL_DAYS }),
    verb: t("Turn detail on"),
    isHarmless: true,
    work: () => change("PUT", `admin/sites/${site}`, { body: { detail_days: DEFAULT_DETAIL_DAYS } }),
  });
}
