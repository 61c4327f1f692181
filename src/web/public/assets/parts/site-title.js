import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { linkToSite, open } from "../core/link.js";
import { optionsOf, select } from "./controls.js";

/**
 * The site's name, which for the admin key is also the way to the others.
 * @param {Place} place
 */
export function siteTitle({ name, sites = [] }) {
  const canPick = sites.length > 1;
  const options = optionsOf(sites.map(({ site }) => site));
  const picker = canPick && select({ label: t("Site"), options, chosen: name, choose: (site) => open(linkToSite(site)) }, { id: "site" });
  return h("div", { class: "title" }, h("h1", { class: canPick || !name ? "unseen" : undefined }, name ?? "hitmeter"), picker);
}
