// Draws the page from its state.

import { answering, outage } from "./core/answers.js";
import { ApiError } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { space, t } from "./core/language.js";
import { param } from "./core/link.js";
import { changed, drawWith, state } from "./core/state.js";
import { board } from "./explore/board.js";
import { ownUsage } from "./explore/own-usage.js";
import { masthead } from "./masthead.js";
import { loading, nothing, whenAnswered } from "./parts/card.js";
import { confirmationDialog } from "./parts/confirm.js";
import { viewLink } from "./parts/controls.js";
import { explain } from "./parts/problem.js";
import { boundSite, locate } from "./site-context.js";
import { needsKey, signInForm } from "./sign-in.js";

/** @type {Answered<typeof import("./admin/screens.js")> | undefined} Most readers never need it. */
let administration;

function loadAdministration() {
  if (!administration) {
    administration = {};
    import("./admin/screens.js")
      .then((body) => (administration = { body }))
      .catch(() => (administration = { error: new Error(t("This part of the page did not load. Reload to try again.")) }))
      .finally(changed);
  }
  return administration;
}

/**
 * @param {Place} place
 * @returns {Child[]}
 */
function screen(place) {
  const { overview } = place;
  if (needsKey(place)) return [signInForm(place)];
  const isBadName = overview.error instanceof ApiError && [400, 404].includes(overview.error.status);
  if (isBadName && param("screen") !== "sites") {
    const start = viewLink(new URLSearchParams(), {}, t("Back to the start"));
    return [h("h1", { class: "unseen" }, "hitmeter"), nothing(t("There is no site named {site}.", { site: place.name ?? "" }), " ", start)];
  }
  if (param("screen")) return [whenAnswered(loadAdministration(), (module) => module.administer(place))];
  const bound = boundSite(place);
  if (bound) return ownUsage(place, bound);
  // Until the server has answered, the link's site may be one that this reader has no business with.
  return overview.body || overview.error || place.sites ? board(place) : [loading()];
}

function draw() {
  const place = locate();
  const main = h("main", { tabindex: -1 }, ...screen(place));
  const error = outage();
  const notice = error && h("p", { class: "notice" }, explain(error), space(), t("Figures on the page may be out of date. Trying again shortly."));
  const isOpen = (place.overview.body || place.settings || boundSite(place)) && !needsKey(place);
  document.title = isOpen ? `${place.name} · hitmeter` : "hitmeter";
  document.documentElement.lang = state.language === "zh" ? "zh-CN" : "en";
  render(document.body, [masthead(place, needsKey(place)), main, h("div", { role: "alert" }, notice), confirmationDialog()]);
}

drawWith(() => answering(draw));
