// Fills lists of the most read articles. It counts nothing, and needs no other script.

import { script, site } from "./tag.js";

/** The most that the server gives. */
const ALL = "100";
const USUAL_LIMIT = 10;

/** @type {WeakSet<Element>} */
const filled = new WeakSet();

/** @param {string} id The server drops the slashes at its ends, but for the home page's. */
const bare = (id) => id.replace(/^\/+|\/+$/g, "");

/** @param {URL | string} url */
async function read(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {PopularArticle} article
 * @param {Titles[string]} [known]
 */
function itemOf({ article_id, views }, known = article_id) {
  // Strangers can make up ids, so one is only ever text, and a path on this origin.
  const { title, url = `${location.origin}/${encodeURI(bare(article_id))}` } = typeof known === "string" ? { title: known } : known;
  const link = Object.assign(document.createElement("a"), { href: url, textContent: title });
  const number = Object.assign(document.createElement("span"), { textContent: views.toLocaleString() });
  const item = document.createElement("li");
  item.append(link, " ", number);
  return item;
}

/** @param {HTMLElement} list */
async function fill(list) {
  const { hitmeterDays: days, hitmeterLimit: limit, hitmeterTitles: titlesUrl } = list.dataset;
  const url = new URL("popular", script.src);
  // Those without a title are left out, so more are asked for.
  for (const [name, value] of Object.entries({ site, days, limit: titlesUrl ? ALL : limit })) {
    if (value) url.searchParams.set(name, value);
  }
  /** @type {[{articles: PopularArticle[]}, Titles | undefined]} */
  const [{ articles }, titles] = await Promise.all([read(url), titlesUrl ? read(titlesUrl) : undefined]);
  const known = titles && new Map(Object.entries(titles).map(([id, title]) => [bare(id), title]));
  const shown = articles.filter(({ article_id }) => known?.has(bare(article_id)) ?? true);
  const items = shown.slice(0, Number(limit) || USUAL_LIMIT).map((article) => itemOf(article, known?.get(bare(article.article_id))));
  if (items.length) list.replaceChildren(...items);
}

function fillNewLists() {
  // The parser may not have added the list's own items yet.
  if (document.readyState === "loading") return;
  /** @type {NodeListOf<HTMLElement>} */
  const lists = document.querySelectorAll("[data-hitmeter-popular]");
  for (const list of lists) {
    if (filled.has(list)) continue;
    filled.add(list);
    fill(list).catch((error) => console.warn("hitmeter: the most read articles:", error.message));
  }
}

addEventListener("DOMContentLoaded", fillNewLists);
new MutationObserver(fillNewLists).observe(document, { subtree: true, childList: true });
fillNewLists();
