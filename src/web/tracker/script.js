// The tracker, which `scripts/bundle` makes into public/script.js.

import { fillSoon, watchArticles } from "./articles.js";
import { track, watchViews } from "./beacons.js";
import { watchElements } from "./elements.js";
import { readOptOut } from "./send.js";
import { script, site } from "./tag.js";

const start = () => {
  readOptOut();
  watchViews(fillSoon);
  watchElements();
  watchArticles();
};

// A second copy, pasted twice or run again by pjax, leaves the work to the first.
const claim = "hitmeter " + new URL("./" + site, script.src);
if (!(claim in window)) {
  // The manual's stand-in has queued the earlier calls. Whoever still holds its `track` pushes onto the new queue.
  window.hitmeter?.queue?.forEach?.((call) => track(...call));
  /** @type {Queue} */
  const queue = { push: (call) => track(...call) };
  Object.assign(window, { [claim]: true, hitmeter: { track, queue } });
  if (document.prerendering) document.addEventListener("prerenderingchange", start);
  else start();
}
