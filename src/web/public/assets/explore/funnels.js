// A saved funnel, with the loss at each stage.

import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { t } from "../core/language.js";
import { go, linkWith, oneOf } from "../core/link.js";
import { parseStage } from "../core/stages.js";
import { card, footnote, placeholder, whenAnswered } from "../parts/card.js";
import { button, optionsOf, select, viewLink } from "../parts/controls.js";
import { askFigures } from "./capabilities.js";
import { dimensionName } from "./dimensions.js";
import { filterQuery, isPageFilter, narrowTo } from "./filters.js";

/** @param {View} view */
export function funnels(view) {
  const { site, days, capabilities, filters, isAdmin } = view;
  const names = site.funnels.map((funnel) => funnel.name);
  const frame = { id: "funnels", title: t("Funnels") };
  if (!capabilities.funnels) return undefined;
  if (!names.length) {
    const define = viewLink(linkWith({ screen: "goals" }), {}, t("Define a funnel"));
    return isAdmin && card(frame, placeholder(t("A funnel shows where visitors leave on their way through some stages."), " ", define));
  }
  const funnel = oneOf("funnel", names) ?? names[0];
  const download = { path: "stats/funnel", query: { site: site.site, ...days, funnel, ...filterQuery(filters, { wholeVisits: true }) }, name: "funnel" };
  /** @type {Answered<{stages: {stage: string, uv: number}[]}>} */
  const answer = askFigures(view, download.path, download.query);
  const controls = select({ label: t("Funnel"), options: optionsOf(names), chosen: funnel, choose: (value) => go({ funnel: value }) });
  return card(
    { ...frame, controls, download },
    whenAnswered(answer, ({ stages }) => h("ol", { class: "stages" }, ...stages.map(stageItem))),
    filters.some(isPageFilter) && footnote(t("A funnel crosses pages, so here a filter on pages keeps or drops whole visits.")),
  );
}

/**
 * @param {{stage: string, uv: number}} reached
 * @param {number} index
 * @param {{uv: number}[]} stages
 */
function stageItem({ stage, uv }, index, stages) {
  const { kind, target } = parseStage(stage);
  const all = stages[0].uv;
  const before = stages[index - 1]?.uv;
  const pick = () => narrowTo({ dimension: kind, value: target, isPattern: kind === "page" && target.includes("*") });
  const loss = before > 0 && t("{n} dropped off ({share})", { n: before - uv, share: format.percent(1 - uv / before) });
  return h(
    "li",
    {},
    loss && h("p", { class: "loss" }, "↓ ", loss),
    h(
      "p",
      { class: "stage" },
      button(h("span", {}, h("small", {}, dimensionName(kind)), " ", h("bdi", {}, target)), pick),
      h("b", {}, format.number(uv)),
      h("span", {}, all ? format.percent(uv / all) : "–"),
    ),
    h("div", { class: "meter", "--share": all ? uv / all : 0 }),
  );
}
