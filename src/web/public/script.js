// The tracker. It is served without comment lines and indentation, and must then gzip to at most
// 1,500 bytes. Keep each comment on lines of its own.
(() => {
  const script = document.currentScript;
  if (!(script instanceof HTMLScriptElement)) return;
  const { site = "", params = "" } = script.dataset;

  // A second copy, pasted twice or run again by pjax, leaves the work to the first.
  const claim = "hitmeter " + new URL("./" + site, script.src);
  if (claim in window) return;
  Object.assign(window, { [claim]: true });

  const local = /^(.+\.)?localhost$|^127\.|^\[::1]$/.test(location.hostname);
  let referrer = document.referrer;
  let page = "";
  let timer = 0;
  /** @type {WeakMap<Element, string>} The name each element had when it was filled. */
  let filled = new WeakMap();
  /** @type {Map<string, Promise<Answer>>} The articles counted in this view of the page. */
  const counted = new Map();

  /**
   * A string body goes as text/plain, which needs no preflight.
   * @param {string} route
   * @param {object} [event]
   * @returns {Promise<Answer>}
   */
  const send = (route, event) => {
    const url = new URL(route, script.src);
    if (site) url.searchParams.set("site", site);
    return fetch(url, { method: event && "POST", body: JSON.stringify(event), keepalive: true, credentials: "omit" })
      .then((response) => response.json())
      .catch((error) => ({ error }))
      .then((answer) => {
        if (local) console.info("hitmeter:", route, location.href, answer.error?.message || answer.status || "read");
        return answer;
      });
  };

  /**
   * The element keeps its own text when there is no number.
   * @param {Element} element
   * @param {Answer} [answer]
   */
  const show = (element, answer) => {
    if (answer?.views != null) element.textContent = answer.views.toLocaleString();
  };

  const fill = () => {
    timer = 0;
    if (document.readyState === "loading") return;
    /** @type {[Element, string][]} */
    const wanted = [];
    for (const element of document.querySelectorAll("[data-hitmeter-article],[data-hitmeter-views]")) {
      const article = element.getAttribute("data-hitmeter-article");
      const given = encodeURIComponent(article ?? element.getAttribute("data-hitmeter-views") ?? "");
      const link = article === null && element.closest("a");
      // The page's own path is no part of the name: after pushState the old article lingers a moment.
      const name = given + link;
      if (filled.get(element) === name) continue;
      filled.set(element, name);
      const id = given || trim((link || location).pathname).slice(1).replace(/[&+]/g, encodeURIComponent);
      if (!id) continue;
      if (article === null) {
        wanted.push([element, id]);
      } else {
        const view = counted.get(id) || send("view/" + id, {});
        counted.set(id, view);
        view.then((answer) => show(element, answer));
      }
    }
    while (wanted.length) {
      const list = wanted.splice(0, 200);
      send("views?id=" + list.map(([, id]) => id).join("&id=")).then((answer) =>
        list.forEach(([element], index) => show(element, answer.articles?.[index])));
    }
  };

  /** @param {string} path */
  const trim = (path) => path.replace(/\/(index\.html?)?$/, "");

  // Sorting, filtering and jumping to an anchor change the address, but not the page.
  const track = () => {
    const url = new URL(location.href);
    const next = trim(url.pathname) + params.split(/[ ,]+/).map((name) => url.searchParams.get(name)) + /^#!?\/[^?#]+/.exec(url.hash);
    if (next === page) return;
    page = next;
    counted.clear();
    send("hit", { url, referrer });
    referrer = "";
  };

  const start = () => {
    for (const method of ["pushState", "replaceState"]) {
      const original = Reflect.get(history, method);
      /** @param {unknown[]} args */
      const tracked = (...args) => {
        original.apply(history, args);
        track();
      };
      Object.assign(history, { [method]: tracked });
    }
    addEventListener("popstate", track);
    addEventListener("DOMContentLoaded", fill);
    // A page restored from the back/forward cache runs no script again.
    addEventListener("pageshow", (event) => {
      if (!event.persisted) return;
      page = "";
      filled = new WeakMap();
      track();
      fill();
    });
    new MutationObserver(() => (timer ||= setTimeout(fill, 50))).observe(document, { subtree: true, childList: true, attributes: true });
    track();
    fill();
  };

  if (document.prerendering) document.addEventListener("prerenderingchange", start);
  else start();
})();
