// Events, their properties, and goals.

import { prose, t } from "../core/language.js";
import { go, linkWith, param } from "../core/link.js";
import { aside, card, nothing } from "../parts/card.js";
import { button, viewLink } from "../parts/controls.js";
import { afresh } from "../parts/paging.js";
import { PROPERTY_PREFIX } from "./dimensions.js";
import { picksPages } from "./filters.js";
import { dimensionList } from "./lists.js";

/**
 * A public site keeps values to its keys.
 * @param {View} view
 * @param {Metric[]} metrics
 * @returns {Metric[]}
 */
const withValue = (view, metrics) => (view.mayReadAll ? [...metrics, "value"] : metrics);

/** @param {View} view */
const pageNote = ({ filters }) => filters.some(picksPages) && aside(t("Only what happened on the filtered pages counts here."));

/** @param {View} view */
export function events(view) {
  const empty = prose("No events in these days. Send one with `hitmeter.track(name)`, or put `data-hitmeter-event` on an element.");
  const { download, table } = dimensionList(view, { id: "events", dimension: "event", metrics: withValue(view, ["uv", "events"]), skipsNone: true, empty });
  return card({ id: "events", title: t("Events"), download }, table, pageNote(view));
}

/**
 * The names of the properties, and then the values of one.
 * @param {View} view
 */
export function properties(view) {
  if (view.basis !== "detail" || !view.mayReadAll) return undefined;
  const id = "properties";
  const name = param("property");
  /** @param {string | undefined} property */
  const show = (property) => go({ property, ...afresh(id) });
  // With a filter on an event, the properties are that event's, and not those of others in its visits.
  const ofRows = view.filters.filter((filter) => filter.dimension === "event" && !filter.isNegated);
  const list = { id, metrics: withValue(view, ["uv", "events"]), skipsNone: true, ofRows, empty: t("No properties in these days.") };
  const { download, table } = dimensionList(view, name ? { ...list, dimension: PROPERTY_PREFIX + name } : { ...list, dimension: "prop", heading: t("Property"), pick: show });
  const controls = name !== undefined && button(t("All properties"), () => show(undefined), { class: "link" });
  return card({ id, title: t("Properties"), controls, download }, table);
}

/** @param {View} view */
export function goals(view) {
  const names = view.site.goals.map((goal) => goal.name);
  const frame = { id: "goals", title: t("Goals") };
  if (view.basis !== "detail") return undefined;
  if (!names.length) {
    const define = viewLink(linkWith({ screen: "goals" }), {}, t("Define a goal"));
    return view.isAdmin && card(frame, nothing(t("A goal is an event or a page that you want visitors to reach."), " ", define));
  }
  const metrics = withValue(view, ["uv", "conversion_rate"]);
  const { download, table } = dimensionList(view, { id: "goals", dimension: "goal", metrics, skipsNone: true, expected: names, empty: "" });
  return card({ ...frame, download }, table, pageNote(view));
}
