"""The routes that read, in forms that the dashboard's views do not send."""

from datetime import timedelta
from typing import Any

from .shapes import Site
from .stopwatch import Check, Stopwatch, Work, has

FIXED: dict[str, Check] = {
    "/": has("<title>hitmeter"),
    "/script.js": has("navigation"),
    "/extras.js": has("addEventListener"),
    "/popular.js": has("popular"),
    "/busuanzi/2.3/busuanzi.pure.mini.js": has("busuanzi"),
    "/docs/": has("swagger"),
    "/openapi.json": has("/stats/query"),
    "/healthz": has("ok"),
    "/readyz": lambda answer: answer["ready"],
    "/metrics": has("hitmeter_"),
    "/key": has("default"),
    "/admin/address": has("127.0.0.1"),
    "/admin/sites/default": has("Sales"),
    "/admin/keys": lambda answer: answer["keys"] == [],
    "/admin/counters/usage": has("action"),
    "/count/usage": has("action"),
    "/view/article-1": lambda answer: answer["pv"] == 1,
    "/views?" + "&".join(f"id=article-{number}" for number in range(20)): lambda answer: len(answer["articles"]) == 20,
    "/badge/article-1": has("1 view"),
}


def time_reads(watch: Stopwatch, site: Site) -> None:
    watch.commands.add(("serve",))
    watch.measure(
        "hitmeter serve, stop and start", Work.FIXED, watch.installation.restart, lambda _: watch.ask("GET /readyz")
    )
    for path, check in FIXED.items():
        watch.request(f"GET {path}", Work.FIXED, check)

    def read(path: str, form: str, work: Work, check: Check, days: str = site.range) -> None:
        watch.request(f"GET {path}?{days}&{form}", work, check, name=f"GET {path} {form}".strip())

    def has_all_views(answer: Any) -> object:
        return answer["total"]["pv"] == site.page_views

    def has_views(answer: Any) -> object:
        return answer["total"]["pv"] > 0

    def has_rows(answer: Any) -> object:
        return answer["rows"]

    def has_lines(answer: str) -> bool:
        return answer.count("\n") > 1

    read("/stats/daily", "", Work.DAYS, has_all_views)
    read("/stats/daily", "step=month", Work.DAYS, has_all_views)
    read("/stats/daily", "page=/", Work.DAYS, has_views)
    read("/stats/hourly", "", Work.FIXED, has_views, f"from={site.last_day - timedelta(29)}&to={site.last_day}")
    read("/stats/minutely", "", Work.FIXED, has_views, f"date={site.last_day}")
    for form in ("", "offset=100", "search=title-7&total_rows=true"):
        read("/stats/top/page", form, Work.ROWS, has_rows)
    read("/stats/top/referrer", "", Work.ROWS, has_rows)
    read("/stats/query", "by=page&limit=10000&format=csv", Work.ROWS, has_lines)
    read("/stats/query", "by=source,country&step=month", Work.ROWS, has_rows)
    read("/stats/journeys", "end=goal:Paid", Work.ROWS, has_rows)
    read("/stats/retention", "start=event:Signup&return=goal:Read", Work.ROWS, lambda answer: answer["cohorts"])
    read("/stats/people", "sort=value&country=DE", Work.ROWS, has_rows)
    watch.request(f"GET /stats/person?user={site.user}", Work.ROWS, has_rows)
    watch.request("GET /stats/articles?limit=100", Work.FIXED, has_rows)
    watch.request("GET /popular?days=30", Work.ROWS, lambda answer: answer["articles"])
    since = f"from={site.last_day}"
    read("/stats/counters/usage", "by=user&sort=count", Work.ROWS, lambda answer: answer["total"] == site.counts, since)
    read("/stats/counters/usage", "label.user=user-1", Work.ROWS, lambda answer: answer["total"] > 0, since)
