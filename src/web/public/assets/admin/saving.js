// Changes to a site's settings.

import { change } from "../core/actions.js";
import { callApi, urlOf } from "../core/api.js";

/**
 * @param {string} site
 * @param {(present: Settings) => Partial<Settings>} changesOf It gets the settings afresh, so that a list
 *   keeps what another tab has just added, and so that a site which was deleted is not made again.
 */
export async function changeSettings(site, changesOf) {
  const path = `admin/sites/${site}`;
  return change("PUT", path, { body: changesOf(await callApi(urlOf(path))) });
}

/**
 * @template {{name: string}} Item
 * @param {Item[]} list
 * @param {string} formerName It is blank for a new item.
 * @param {Item} item
 */
export function withItem(list, formerName, item) {
  const position = list.findIndex(({ name }) => name === formerName);
  return position < 0 ? [...list, item] : list.with(position, item);
}

/**
 * Whether fewer days are kept than before. Null is for ever.
 * @param {number | null} days
 * @param {number | null} before
 */
export const keepsLess = (days, before) => (days ?? Infinity) < (before ?? Infinity);

/** @param {string} text A blank is no limit. */
export const limitOf = (text) => (text.trim() ? Number(text) : null);
