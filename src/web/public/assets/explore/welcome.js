// The panel for a site with no page view yet, with the tracker's line to paste.

import { refreshSoon } from "../core/answers.js";
import { h } from "../core/dom.js";
import { t, tWithCode } from "../core/language.js";
import { footnote } from "../parts/card.js";
import { snippet, trackerLine } from "../parts/snippet.js";

/** @param {View} view */
export function welcome({ site: { site, first_event_date }, settings }) {
  if (!first_event_date) refreshSoon();
  return h(
    "section",
    { id: "welcome", key: "welcome", class: "card wide", "aria-labelledby": "welcome-title" },
    h("h2", { id: "welcome-title" }, t("Add one line to your site")),
    h("p", {}, tWithCode("Paste it into the `<head>` of every page. It sets no cookie.")),
    snippet("snippet", trackerLine(site, settings?.keep_params)),
    h("p", { class: "live", role: "status" }, t("Waiting for the first page view")),
    footnote(tWithCode("Or start from your access logs: `hitmeter import --site {site} access.log`", { site })),
  );
}
