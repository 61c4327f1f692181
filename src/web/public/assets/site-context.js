// Which site the link and the key lead to.

import { ask } from "./core/answers.js";
import { complete, param } from "./core/link.js";
import { state } from "./core/state.js";

/** @returns {Place} */
export function locate() {
  /** @type {Answered<{sites: Settings[]}>} Only the admin key may list them. */
  const listing = state.key ? ask("admin/sites") : {};
  const sites = listing.body?.sites;
  /** @type {Answered<Grant>} */
  const granted = listing.error?.code === "forbidden" ? ask("key") : {};
  const grant = granted.body;
  const isKeyKnown = !state.key || sites || grant || granted.error || (listing.error && listing.error.code !== "forbidden");
  const name = param("site");
  /** @type {Answered<Site>} */
  const answer = ask("stats/site", { site: name });
  // A key that is refused there may still open other sites, or some counts.
  const overview = answer.error?.code === "forbidden" && !isKeyKnown ? {} : answer;
  if (name) return { name, sites, listing, grant, overview, settings: sites?.find(({ site }) => site === name) };

  const usual = overview.body;
  if (grant?.sites.length) {
    complete({ site: grant.sites[0].site });
    return { listing, grant, overview: {} };
  }
  if (usual && isKeyKnown) {
    // `default` always exists, so somebody who has made sites of their own would land on an empty one.
    const own = usual.first_event_date ? undefined : sites?.find(({ site }) => site !== usual.site);
    complete({ site: own?.site ?? usual.site });
  }
  return { sites, listing, overview: { error: overview.error } };
}

/**
 * The site, if the key opens only some labels' counts of it.
 * @param {Place} place
 */
export const boundSite = ({ name, grant }) => (grant?.labels ? grant.sites.find(({ site }) => site === name) : undefined);
