// The labels of dimensions and their values. A dimension that only the server knows is shown under its own name.

import * as format from "../core/format.js";
import { t } from "../core/language.js";

export const NONE = "(none)";
export const PROPERTY_PREFIX = "prop.";
/** The dashboard translates these dimensions' values, so it searches their short lists itself. */
export const TRANSLATED = ["channel", "device", "country"];

/** @type {Set<string>} The dimensions that the server has offered, and that have no label here. */
const unlabelled = new Set();

/** @returns {Map<string, string>} */
const labels = () =>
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

/** @param {string[]} offered */
export function learnDimensions(offered) {
  const known = labels();
  // `prop` lists the names of properties, which have a panel of their own.
  for (const name of offered) if (!known.has(name) && name !== "prop") unlabelled.add(name);
}

export const unlabelledDimensions = () => [...unlabelled];

/** The dimensions that can be filtered by, apart from properties. */
export const dimensions = () => [...labels().keys(), ...unlabelled];

/** @param {string} dimension */
export function dimensionName(dimension) {
  if (dimension.startsWith(PROPERTY_PREFIX)) return t("Property {name}", { name: dimension.slice(PROPERTY_PREFIX.length) });
  return labels().get(dimension) ?? dimension;
}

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
