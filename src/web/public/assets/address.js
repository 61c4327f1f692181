// The dashboard's state is its URL's query, so every view can be bookmarked and shared.

/** @param {string} name */
export const param = (name) => new URLSearchParams(location.search).get(name) || undefined;

/** @param {Record<string, string | undefined>} changes `undefined` removes a parameter. */
function changed(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  return url;
}

/**
 * Moves to another site or range: a step for the Back button, and a reload of every panel.
 * @param {Record<string, string | undefined>} changes
 */
export function go(changes) {
  history.pushState(null, "", changed(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {Days} days */
export const goToDays = (days) => go({ period: undefined, step: undefined, ...days });

/**
 * Notes a choice that concerns one panel.
 * @param {Record<string, string | undefined>} changes
 */
export function note(changes) {
  history.replaceState(null, "", changed(changes));
}

/**
 * @template {string} Value
 * @param {string} name
 * @param {Value[]} allowed
 * @returns {Value | undefined}
 */
export const oneOf = (name, allowed) => allowed.find((value) => value === param(name));
