// The view as a link, so that it can be shared, and so that Back undoes a step.
//
// Filters and searches can name a customer, and a page cannot delete its history. So each step says
// whose key it was seen with, and loses them if it is shown again without that key.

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
  history[replace || isSameView ? "replaceState" : "pushState"](history.state, "", hrefOf(link));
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
  history.replaceState(history.state, "", hrefOf(state.link));
  changed();
}

/** Tells keys apart, and is too short to say anything about one. */
const keyChecksum = () => state.key && [...state.key].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65_521, 0);

/** The server has accepted the key, so the view may be private from here on. */
export function claimLink() {
  if (history.state?.owner !== keyChecksum()) history.replaceState({ owner: keyChecksum() }, "");
}

export function dropPrivateParameters() {
  const link = linkToSite(param("site"));
  link.delete("screen");
  history.replaceState(null, "");
  open(link, { replace: true });
}

/** A link that was only pasted is nobody's, and outlasts a mistyped key. */
export function guardLink() {
  const owner = history.state?.owner;
  if (owner !== undefined && owner !== keyChecksum()) dropPrivateParameters();
}

addEventListener("popstate", () => {
  state.link = new URLSearchParams(location.search);
  clearScratch();
  guardLink();
});
