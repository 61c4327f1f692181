// The articles that were read, and the curve of one.

import { ask, mapAnswer } from "../core/answers.js";
import { h } from "../core/dom.js";
import { t, tWithCode } from "../core/language.js";
import { go, param } from "../core/link.js";
import { card, footnote, unfilteredNote, whenAnswered } from "../parts/card.js";
import { chart } from "../parts/chart.js";
import { iconButton } from "../parts/controls.js";
import { pageQuery, paging } from "../parts/paging.js";
import { ranking } from "../parts/ranking.js";
import { column } from "./metrics.js";
import { stepsFor, timeline } from "./steps.js";

/** @param {View} view */
export function articles(view) {
  const id = "articles";
  const chosen = param("article");
  const [path, query] = ["stats/top/article", { site: view.site.site, ...view.days }];
  /** @type {Answered<ListAnswer>} */
  const answer = ask(path, { ...query, ...pageQuery(id) });
  const page = mapAnswer(answer, ({ rows, total_rows }) => ({
    total: total_rows,
    rows: rows.map((figures) => {
      const article = String(figures.value);
      return { text: article, figures, isPicked: article === chosen, pick: () => go({ article: article === chosen ? undefined : article }) };
    }),
  }));
  const empty = tWithCode("No article was read in these days. To count one, put `data-hitmeter-article` on an element of its page.");
  const list = ranking({ id, heading: t("Article"), columns: [{ ...column("pv"), name: t("Views") }, column("views", answer.body?.estimated)], page, empty });
  const download = { path, query: { ...query, search: paging(id).search, limit: "all" }, name: "article" };
  return card(
    { id, title: t("Articles"), download, isWide: chosen !== undefined },
    h("div", { class: chosen ? "split" : "whole" }, list, chosen && articleCurve(view, chosen)),
    Boolean(page.body?.total) && footnote(tWithCode("A reader counts once a day. That is the number which your pages show, and `views` in the CSV.")),
    unfilteredNote(view.filters),
  );
}

/**
 * @param {View} view
 * @param {string} article
 */
function articleCurve({ site, days, now }, article) {
  const { defaultStep } = stepsFor(days);
  // Articles are tallied by the day.
  const step = defaultStep === "hour" ? "day" : defaultStep;
  /** @type {Answered<Curve>} */
  const curve = ask("stats/daily", { site: site.site, ...days, step, article });
  const measure = column("views", curve.body?.estimated);
  const total = curve.body?.total;
  const summary = total && t("{readers} {readers|reader|readers} and {views} {views|view|views}", { readers: total.views ?? 0, views: total.pv ?? 0 });

  /** @param {Curve} curve */
  function show({ points }) {
    const line = timeline({ step, starts: points.map((point) => point.start), days, now, valueAt: (index) => points[index].views ?? 0 });
    return chart({ id: "article", name: measure.name, measure, bars: true, ...line });
  }

  const close = iconButton("close", t("Close the article's curve"), () => go({ article: undefined }));
  return h("div", { class: "curve" }, h("div", { class: "subject" }, h("h3", {}, h("bdi", {}, article)), close), h("p", { class: "now" }, summary), whenAnswered(curve, show));
}
