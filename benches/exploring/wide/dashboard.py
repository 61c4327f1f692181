"""Times the dashboard's views in a browser, and then each of their requests alone."""

import json
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .browser import Browser
from .shapes import Site
from .stopwatch import KEY, Stopwatch, Work, checked

# Signs in, and notes the page's requests. `drawn()` waits for the first frame in which nothing is loading any more.
PAGE_SCRIPT = f"""
sessionStorage.setItem("hitmeter-key /", {json.dumps(KEY)});
const requests = [], ownFetch = fetch;
let pending = 0;
window.fetch = async (url, options) => {{
  pending++;
  try {{
    const response = await ownFetch(url, options), text = await response.text();
    requests.push(url);
    return {{ok: response.ok, status: response.status, text: async () => text}};
  }} finally {{
    setTimeout(() => pending--);
  }}
}};
window.drawn = async () => {{
  do await new Promise(requestAnimationFrame);
  while (pending || !document.querySelector("main .card, main .failed") || document.querySelector(".loading"));
  const failures = [...document.querySelectorAll(".failed")].map((node) => node.textContent);
  return {{requests: requests.splice(0), failures}};
}};
"""

FIRST_SCREENS = {"first screen": "site=default", "first screen, all time": "site=default&period=all"}

# Each is opened from the one before, as by a click, and is about all time.
VIEWS = {
    "other tabs": "pages=entry_page&sources=utm_campaign&devices=browser_version&property=variant&breakdown=source",
    "more tabs": "pages=exit_page&sources=channel&devices=language&article=article-1&pages.search=title-7",
    "estimates": "metric=ip",
    "one page": "page=/",
    "pattern and country": "like.page=/docs/*&country=DE",
    "one event": "event=Purchase",
    "funnel's stage": "who.funnel=Sales:2",
    "map": "report=map",
    "engagement": "report=engagement",
    "revenue": "report=revenue",
    "retention": "report=retention",
    "journeys": "report=journeys",
    "tests": "report=tests&variant=variant",
    "people": "report=people",
}
MANY_VALUES = {"unique property": "property=p11"}

# These are the same in all requests of a kind, or differ between sizes.
UNNAMED = {"site", "from", "to", "limit", "offset", "total_rows", "changed_since"}
WORK = {
    "/admin/sites": Work.FIXED,
    "/admin/jobs": Work.FIXED,
    "/admin/jobs/runs": Work.FIXED,
    "/stats/realtime": Work.FIXED,
    "/stats/site": Work.DAYS,
    "/stats/capabilities": Work.DAYS,
    "/stats/intake": Work.DAYS,
}


def time_dashboard(watch: Stopwatch, browser: Browser, site: Site) -> None:
    installation = watch.installation
    sent: dict[str, list[str]] = {}

    def load(link: str) -> Any:
        browser.call("Page.navigate", url=f"http://{installation.server.address}/?{link}")
        return browser.evaluate("drawn()")

    def click(link: str) -> Any:
        return browser.evaluate(
            f"history.pushState(history.state, '', {json.dumps('?site=default&period=all&' + link)});"
            "dispatchEvent(new PopStateEvent('popstate')); drawn()"
        )

    def finish(view: str, page: Any) -> None:
        sent.setdefault(view, page["requests"])
        checked(page["failures"], lambda failures: page["requests"] and not failures)

    for view, link in FIRST_SCREENS.items():
        # The new server has another port, so the browser has none of its files.
        installation.restart()
        watch.measure(f"Dashboard: {view}", Work.ROWS, partial(load, link), partial(finish, view), True, is_read=True)
    for view, link in (VIEWS | (MANY_VALUES if site.shape.properties else {})).items():
        watch.measure(f"Dashboard: {view}", Work.ROWS, partial(click, link), partial(finish, view), is_read=True)
    browser.call("Page.navigate", url="about:blank")

    timed: set[str] = set()
    for view, urls in sent.items():
        targets = sorted({f"{url.path}?{url.query}" for url in map(urlsplit, urls)} - timed)
        timed.update(targets)
        installation.restart()
        # This opens the connections to the stores, so that no question pays for them.
        watch.ask("GET /stats/intake")
        for target in targets:
            time_alone(watch, site, view, target)


def time_alone(watch: Stopwatch, site: Site, view: str, target: str) -> None:
    url = urlsplit(target)
    parameters = dict(parse_qsl(url.query))
    shown = (name if name == "step" else f"{name}={value}" for name, value in parameters.items() if name not in UNNAMED)
    is_earlier = parameters.get("to", "9") < str(site.last_day)
    name = " ".join([f"  {view}:", url.path, *shown, *(["(earlier)"] if is_earlier else [])])
    name = name.replace(" precision=exact", "").replace("/stats/", "")
    is_all_time = parameters.get("from", "9") <= str(site.first_day) and not is_earlier
    is_unfiltered = parameters.keys() <= UNNAMED | {"precision", "step", "metrics"}

    def is_sensible(answer: Any) -> object:
        if url.path == "/stats/query" and is_all_time and is_unfiltered and "pv" in answer["total"]:
            return answer["total"]["pv"] == site.page_views
        lists = [answer[name] for name in ("rows", "points", "stages", "cohorts", "sites", "jobs") if name in answer]
        return is_earlier or (any(lists) or answer.get("total") if lists else answer)

    while name in watch.timings:
        name += "'"
    watch.request(f"GET {target}", WORK.get(url.path, Work.ROWS), is_sensible, name=name)
