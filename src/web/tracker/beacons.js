// Page views and events. A view is held back for a moment, in case the page redirects.

import { nameOf } from "./name.js";
import { send } from "./send.js";
import { load } from "./tag.js";

// Only the first view of an arrival has these. A reload or Back is no arrival.
const isArrival = !/reload|back/.test(load.type);
let referrer = isArrival ? document.referrer : "";
let campaign = (isArrival && load.name?.match(/[?&]utm_[^&#]*/g)?.join("").replace(/\?/g, "&")) || "";

/** @type {string | undefined} */
let page;
/** @type {Beacon | undefined} */
export let heldView;
let timer = 0;
let cameByPopstate = false;
/** @type {Beacon[]} They wait until the views before them are answered, so that a funnel gets them in order. */
const heldEvents = [];
let unansweredViews = 0;
/** @type {() => void} */
let onViewChange;

/** @returns {Beacon} */
const here = () => {
  // Under another name, the address's own campaign is not credited.
  const url = new URL(location.href.replace(/([?&])utm_/g, "$1_"));
  url.search += campaign;
  return { url, referrer };
};

const sendEvents = () => heldEvents.splice(0).forEach((event) => send("event", event));

const sendEventsIfInOrder = () => page == null || heldView || unansweredViews || sendEvents();

const sendView = () => {
  if (!heldView) return;
  unansweredViews++;
  send("hit", heldView).then(() => {
    unansweredViews--;
    sendEventsIfInOrder();
  });
  heldView = undefined;
  referrer = campaign = "";
  onViewChange();
};

/** @type {Track} */
export const track = (name, options) => {
  heldEvents.push({ ...here(), name, props: options?.props, value: options?.value });
  sendEventsIfInOrder();
};

/**
 * A view that is replaced while it is held was a redirect. So was one that Back or a typed address
 * led to, if a router pushes another before the visitor has done anything.
 * @param {string} [cause] It is absent for a load.
 */
const notice = (cause) => {
  if (nameOf(location) !== page) {
    if (cause === "popstate" || (cause === "pushState" && !cameByPopstate)) sendView();
    cameByPopstate = cause === "popstate";
    page = nameOf(location);
    heldView = here();
    onViewChange();
  }
  // A router keeps its state in the history, and may have to fetch a route before it redirects.
  const mayBeRouting = cause !== "pushState" && history.state;
  const pause = mayBeRouting ? 2000 + (load.responseEnd || 0) : cause ? 1000 : 200;
  clearTimeout(timer);
  // Until the page's own scripts have run, no router has had its say.
  timer = setTimeout(() => (load.domContentLoadedEventStart === 0 ? notice() : sendView()), pause);
};

/** @param {() => void} listener Hears when a view begins to be held, and when it is sent. */
export const watchViews = (listener) => {
  onViewChange = listener;
  for (const cause of /** @type {const} */ (["pushState", "replaceState"])) {
    const original = history[cause];
    history[cause] = (...args) => {
      original.apply(history, args);
      notice(cause);
    };
  }
  addEventListener("popstate", (event) => notice(event.type));
  // A page restored from the back/forward cache runs no script again.
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    page = undefined;
    notice();
  });
  for (const type of ["pointerdown", "keydown", "visibilitychange", "pagehide"]) addEventListener(type, sendView, true);
  for (const type of ["visibilitychange", "pagehide"]) addEventListener(type, sendEvents, true);
  notice();
};
