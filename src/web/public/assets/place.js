// Which site the link and the key lead to.

import { ask } from "./core/answers.js";
import { complete, param } from "./core/link.js";
import { state } from "./core/state.js";

/** @returns {Place} */
export function locate() {
  /** @type {Answered<{sites: Settings[]}>} Only the admin key may list them. */
  const listing = state.key ? ask("admin/sites") : {};
  const sites = listing.body?.sites;
  const name = param("site");
  /** @type {Answered<Site>} */
  const overview = ask("stats/site", { site: name });
  if (name) return { name, sites, listing, overview, settings: sites?.find(({ site }) => site === name) };

  const usual = overview.body;
  if (usual && (!state.key || sites || listing.error)) {
    // `default` always exists, so somebody who has made sites of their own would land on an empty one.
    const own = usual.first_event_date ? undefined : sites?.find(({ site }) => site !== usual.site);
    complete({ site: own?.site ?? usual.site });
  }
  return { sites, listing, overview: { error: overview.error } };
}
