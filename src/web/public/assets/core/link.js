// The view as a link, so that it can be shared, and so that Back undoes a step.

import { changed, clearScratch, state } from "./state.js";

/** These say how figures are shown, and so carry over to another site. */
const SITE_NEUTRAL = ["screen", "period", "from", "to", "metric", "step", "pages", "sources", "devices", "jobs"];

/** @param {string} name */
export const param = (name) => state.link.get(name) || undefined;

/**
 * @template {string} Value
 * @param {string} name
 * @param {Value[]} allowed
 * @returns {Value | undefined}
 */
export const oneOf = (name, allowed) => allowed.find((value) => value === param(name));

/**
 * @param {Changes} changes `undefined` removes a parameter.
 * @param {(name: string) => boolean} [keeps] Which of the present parameters stay.
 */
export function linkWith(changes, keeps = () => true) {
  const link = new URLSearchParams([...state.link].filter(([name]) => keeps(name)));
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) link.delete(name);
    else link.set(name, value);
  }
  return link;
}

/** @param {string | undefined} site */
export const linkToSite = (site) => linkWith({ site }, (name) => name === "site" || SITE_NEUTRAL.includes(name));

/**
 * Another range or filter gives every list other rows, so each goes back to its first page.
 * @param {Changes} changes
 */
export const linkFromFirstPages = (changes) => linkWith(changes, (name) => !/^(?!not\.|like\.|prop\.|label\.)\w+\.page$/.test(name));

/** @param {URLSearchParams} link */
export const hrefOf = (link) => (link.size ? `?${link}` : "./");

/**
 * @param {URLSearchParams} link
 * @param {{replace?: boolean}} [options] With `replace`, it is no step of its own for Back.
 */
export function open(link, { replace = false } = {}) {
  const isSameView = String(link) === String(state.link);
  history[replace || isSameView ? "replaceState" : "pushState"](null, "", hrefOf(link));
  state.link = link;
  clearScratch();
}

/** @param {Changes} changes */
export const go = (changes) => open(linkWith(changes));

/**
 * Writes down a default that another reader, or another day, would not share.
 * @param {Changes} changes
 */
export function complete(changes) {
  state.link = linkWith(changes);
  history.replaceState(null, "", hrefOf(state.link));
  changed();
}

addEventListener("popstate", () => {
  state.link = new URLSearchParams(location.search);
  clearScratch();
});
