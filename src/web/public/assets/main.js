// Starts the dashboard: finds out what the key may see, then keeps the board up to date.

import { param } from "./address.js";
import { forgetKey, get, messageOf, statusOf, storedKey } from "./api.js";
import { board } from "./board.js";
import { chosenRange } from "./days.js";
import { html, iconButton, replace } from "./dom.js";
import { masthead } from "./masthead.js";
import { signIn } from "./sign-in.js";

const POLL_MS = 10_000;
const FIRST_HIT_POLL_MS = 3_000;

const account = html("div");
const notice = html("p", { class: "notice", role: "alert" });
const main = html("main");

/** @type {{sites: string[], usualSite?: string, board: ReturnType<typeof board>} | undefined} */
let session;
/** Rises with each refresh, so that an overtaken one drops its answers. */
let turn = 0;
let timer = 0;

/** Only the admin key may list sites; any other key brings its own. */
async function openSession() {
  /** @type {{sites: {site: string}[]}} */
  const none = { sites: [] };
  const listed = storedKey() ? await get("admin/sites").catch((error) => (statusOf(error) === 403 ? none : Promise.reject(error))) : none;
  const sites = /** @type {typeof none} */ (listed).sites.map(({ site }) => site);
  return { sites, usualSite: await usualSite(sites), board: board(sites) };
}

/**
 * `default` always exists, so somebody who has made sites of their own would land on an empty one.
 * @param {string[]} sites
 */
async function usualSite(sites) {
  if (sites.length < 2) return undefined;
  /** @type {Site} */
  const usual = await get("stats/site");
  return usual.first_date ? undefined : sites.find((name) => name !== usual.site);
}

/** @param {boolean} force Reload every panel, due or not. */
async function refresh(force) {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const opened = session ?? (await openSession());
    const asked = { site: param("site") ?? opened.usualSite };
    /** @type {[Site, Realtime]} */
    const [site, realtime] = await Promise.all([get("stats/site", asked), get("stats/realtime", asked)]);
    if (mine !== turn) return;
    session = opened;
    if (!opened.board.element.isConnected) {
      replace(main, opened.board.element);
      replace(account, storedKey() ? iconButton("leave", "Sign out", signOut) : html("button", { type: "button", onclick: () => askForKey() }, "Sign in"));
    }
    const now = realtime.points[realtime.points.length - 1].start;
    opened.board.update({ site, realtime, now, days: chosenRange(site, param).days, admin: opened.sites.length > 0 }, force);
    replace(notice);
    pollIn(site.first_date ? POLL_MS : FIRST_HIT_POLL_MS, false);
  } catch (error) {
    if (mine === turn) fail(error, force);
  }
}

/**
 * @param {unknown} error
 * @param {boolean} force
 */
function fail(error, force) {
  const status = statusOf(error);
  if (status === 401 || status === 403) {
    const refusal = storedKey() ? messageOf(error) : undefined;
    if (status === 401) forgetKey();
    askForKey(refusal);
  } else if (status === 400 || status === 404) {
    replace(main);
    replace(notice, `${messageOf(error)} `, html("a", { href: "./" }, "Back to the start"));
  } else {
    // The figures on show would not be the ones that the URL now asks for.
    if (force) replace(main);
    replace(notice, `${messageOf(error)} Trying again shortly.`);
    pollIn(POLL_MS, true);
  }
}

/**
 * A tab that nobody is looking at asks nothing, and catches up when it is shown.
 * @param {number} delay
 * @param {boolean} force
 */
function pollIn(delay, force) {
  timer = setTimeout(() => document.hidden || refresh(force), delay);
}

/** @param {string} [refusal] */
function askForKey(refusal) {
  turn++;
  clearTimeout(timer);
  session = undefined;
  replace(notice);
  replace(account);
  replace(main, signIn(refusal, () => refresh(true)));
  main.querySelector("input")?.focus();
}

function signOut() {
  forgetKey();
  session = undefined;
  replace(main);
  refresh(true);
}

document.body.append(masthead(account), notice, main);
addEventListener("popstate", () => refresh(true));
document.addEventListener("visibilitychange", () => session && !document.hidden && refresh(false));
refresh(true);
