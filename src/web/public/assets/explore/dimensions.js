// The names of dimensions, and of their values.

import * as format from "../core/format.js";
import { t } from "../core/language.js";

export const NONE = "(none)";
export const PROPERTY_PREFIX = "prop.";
/** The dashboard translates these dimensions' values, so it searches their short lists itself. */
export const TRANSLATED = ["channel", "device", "country"];

/** @returns {Map<string, string>} */
export const dimensions = () =>
  new Map([
    ["page", t("Page")],
    ["entry_page", t("Entry page")],
    ["exit_page", t("Exit page")],
    ["host", t("Host")],
    ["channel", t("Channel")],
    ["source", t("Source")],
    ["referrer", t("Referrer")],
    ["utm_campaign", t("UTM campaign")],
    ["utm_source", t("UTM source")],
    ["utm_medium", t("UTM medium")],
    ["utm_content", t("UTM content")],
    ["utm_term", t("UTM term")],
    ["browser", t("Browser")],
    ["os", t("System")],
    ["device", t("Device")],
    ["country", t("Country or region")],
    ["event", t("Event")],
    ["goal", t("Goal")],
  ]);

/** @param {string} dimension */
export const dimensionName = (dimension) => dimensions().get(dimension) ?? t("Property {name}", { name: dimension.slice(PROPERTY_PREFIX.length) });

/**
 * The translations of a dimension's fixed values.
 * @param {string} dimension
 * @returns {Map<string, string>}
 */
export function knownValues(dimension) {
  if (dimension === "device") return new Map(Object.entries({ Desktop: t("Desktop"), Mobile: t("Mobile"), Tablet: t("Tablet"), TV: t("TV"), Console: t("Console") }));
  if (dimension === "source") return new Map([["Direct", t("Direct")]]);
  if (dimension !== "channel") return new Map();
  return new Map([
    ["Direct", t("Direct")],
    ["Search", t("Search engines")],
    ["Social", t("Social")],
    ["Video", t("Video")],
    ["Email", t("Email")],
    ["AI", t("AI assistants")],
    ["Paid", t("Paid")],
    ["Referral", t("Other sites")],
  ]);
}

/**
 * @param {string} dimension
 * @param {string} value
 */
export function valueName(dimension, value) {
  if (value === NONE) return ["browser", "os", "device", "country"].includes(dimension) ? t("(unknown)") : t("(none)");
  if (value === "(other)") return t("(other)");
  return dimension === "country" ? format.country(value) : (knownValues(dimension).get(value) ?? value);
}
