// Requests to hitmeter, and the browsers that have left themselves out of them.

import { load, script, site } from "./tag.js";

export let isIgnored = false;

/** Storage belongs to the site's origin, so the dashboard can only link to a page there that sets it. */
export const readOptOut = () => {
  try {
    const wish = /[?&]hitmeter=(ignore|count)/.exec(load.name)?.[1];
    // Anybody can make such a link, so the visitor has to agree.
    if (wish && confirm("hitmeter: " + wish + " this browser?")) localStorage.hitmeter = wish;
    isIgnored = localStorage.hitmeter === "ignore";
  } catch {
    // A browser that blocks storage cannot have left itself out.
  }
};

/**
 * It never fails. A string body goes as text/plain, which needs no preflight.
 * @param {string} route
 * @param {object} [beacon]
 * @returns {Promise<Answer>}
 */
export const send = async (route, beacon) => {
  const url = new URL(route, script.src);
  if (site) url.searchParams.set("site", site);
  /** @type {Answer} */
  let answer = { status: "ignored" };
  try {
    if (!beacon || !isIgnored) {
      const response = await fetch(url, { method: beacon && "POST", body: JSON.stringify(beacon), keepalive: true, credentials: "omit" });
      answer = await response.json();
    }
  } catch (error) {
    answer = { error: /** @type {Error} */ (error) };
  }
  if (/^(.+\.)?localhost$|^127\.|^\[::1]$/.test(location.hostname)) {
    console.info("hitmeter:", route, location.href, answer.error?.message || answer.status || "read");
  }
  return answer;
};
