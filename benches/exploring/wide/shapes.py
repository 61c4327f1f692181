"""The sites: what sets each shape apart, and its rows in the formats that hitmeter imports."""

import zipfile
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

from ..year import AGENTS

HOST = "wide.example"
VISIT_ROWS = 4
FEWEST_ROWS_A_DAY = 10

SETTINGS = {
    "detail_days": None,
    "busuanzi": True,
    "popular": True,
    "rates": {"EUR": "1.1"},
    "goals": [{"name": "Paid", "event": "Purchase"}, {"name": "Read", "page": "/docs/*"}],
    "funnels": [{"name": "Sales", "stages": ["page:/", "goal:Read", "goal:Paid"]}],
}


@dataclass(frozen=True)
class Shape:
    """The texts are SQL over a row's number `i`, its `visit` and its `visitor`. Defaults make an ordinary site."""

    summary: str
    rows: int = 100_000
    days: int = 365
    page: str = "zipf(i, 'page', 2000)"
    visitor: str = "hash(visit, 'visitor') % (visits // 3)"
    user: str = "CASE WHEN visitor % 20 = 0 THEN visitor END"
    properties: int = 0


SHAPES = {
    "pages": Shape("a different page for nearly every view", rows=1_100_000, page="i"),
    "strangers": Shape("one visit for each visitor", visitor="visit"),
    "properties": Shape("12 properties on every row, from constant to unique", rows=40_000, properties=12),
    "members": Shape(
        "nine in ten signed in, on two devices each", user="CASE WHEN visitor % 20 < 18 THEN visitor // 2 END"
    ),
    "one-day": Shape("all rows in one day", days=1),
    "decade": Shape("ten years of few hits", rows=36_500, days=3650),
}

ROWS = """
CREATE MACRO zipf(number, salt, choices) AS floor(pow(choices, hash(number, salt) % 1000000 / 1000000))::BIGINT;
CREATE VIEW rows AS
WITH numbered AS (SELECT i, i // {length} AS visit, i % {length} AS step, {visits} AS visits FROM range({rows}) t (i)),
     visited AS (SELECT *, ({shape.visitor})::BIGINT AS visitor FROM numbered)
SELECT i, visitor, 'user-' || ({shape.user}) AS "user",
       TIMESTAMP '{first_day}' + to_seconds(visit * ({days} * 86400 - 600) // visits + step * 40) AS time,
       CASE WHEN step = 0 AND visit % 10 = 0 THEN '/'
            ELSE ['/docs/', '/blog/'][i % 2 + 1] || 'a-title-' || ({shape.page}) END AS page,
       CASE WHEN step = {length} - 1 THEN ['Purchase', 'Signup'][visit % 25 + 1] END AS event,
       step = 2 AND visit % 10 = 3 AS is_report,
       CASE WHEN step = 0 AND visit % 3 > 0 THEN 'source' || zipf(visit, 'source', 500) || '.example' END AS referrer,
       CASE WHEN step = 0 AND visit % 7 = 0 THEN 'utm_source=letter&utm_campaign=c' || zipf(visit, 'c', 50) END AS query
FROM visited
"""

UMAMI_EVENTS = f"""
SELECT 's' || visitor AS session_id, 'e' || i AS event_id, '{HOST}' AS hostname, "user" AS distinct_id,
       ['chrome', 'ios', 'firefox'][visitor % 3 + 1] AS browser, ['Windows 10', 'iOS', 'Linux'][visitor % 3 + 1] AS os,
       ['laptop', 'mobile', 'desktop'][visitor % 3 + 1] AS device, ['en-US', 'de-DE'][visitor % 2 + 1] AS language,
       ['US', 'DE', 'FR', 'JP', 'BR', 'IN', 'GB'][zipf(visitor, 'country', 8)] AS country,
       'City ' || zipf(visitor, 'city', 1000) AS city, page AS url_path, query AS url_query, referrer AS referrer_domain,
       CASE WHEN is_report THEN 5 WHEN event IS NULL THEN 1 ELSE 2 END AS event_type, event AS event_name,
       CASE WHEN is_report THEN 500 + hash(i) % 3000 END AS lcp, time AS created_at
FROM rows
"""

# The values of property k come from 4^k choices, and are longer as they are more.
UMAMI_DATA = """
SELECT 'e' || i AS event_id, pair[1] AS data_key, pair[2] AS string_value FROM (
    SELECT i, unnest(
        CASE event WHEN 'Purchase' THEN [['revenue', '19.9'], ['currency', ['USD', 'EUR'][i // 100 % 2 + 1]]] ELSE [] END
        || [['variant', ['control', 'new'][visitor % 2 + 1]]]
        || [['p' || k, repeat(md5((hash(i, k) % (1 << 2 * k))::VARCHAR), 1 + k // 3)] FOR k IN range({properties})]
    ) AS pair FROM rows WHERE event IS NOT NULL OR {properties} > 0)
"""

LOG = """
SELECT format('11.{{}}.{{}}.{{}} - - [{{}} +0000] "GET {{}} HTTP/1.1" 200 5120 "{{}}" "{{}}"',
              visitor >> 16 & 255, visitor >> 8 & 255, visitor & 255, strftime(time, '%d/%b/%Y:%H:%M:%S'),
              concat_ws('?', page, query), coalesce('https://' || referrer || '/', '-'), {agents}[visitor % {count} + 1])
FROM rows WHERE event IS NULL AND NOT is_report
"""

PLAUSIBLE = """
SELECT time::DATE AS date, {columns} count(DISTINCT visitor) AS visitors, count(*) AS pageviews
FROM rows WHERE event IS NULL AND NOT is_report GROUP BY ALL ORDER BY ALL
"""


class Site:
    """A shape at one size, whose last day is `last_day`."""

    def __init__(self, shape: Shape, rows: int, last_day: date) -> None:
        self.shape, self.rows, self.last_day = shape, rows, last_day
        self.days = min(shape.days, rows // FEWEST_ROWS_A_DAY)
        self.first_day = last_day - timedelta(self.days - 1)
        self.range = f"from={self.first_day}&to={last_day}"
        # Articles and counts grow with the site.
        self.articles = self.counts = rows // 50
        self.database = duckdb.connect()
        visits = -(-rows // VISIT_ROWS)
        self.database.execute(
            ROWS.format(
                shape=shape, rows=rows, length=VISIT_ROWS, visits=visits, first_day=self.first_day, days=self.days
            )
        )
        [(self.page_views, self.user, self.other_user)] = self.database.execute(
            'SELECT count(*), min("user"), max("user") FROM rows WHERE event IS NULL AND NOT is_report'
        ).fetchall()

    def write_umami(self, folder: Path) -> Path:
        folder.mkdir()
        self.copy(UMAMI_EVENTS, folder / "website_event.csv")
        self.copy(UMAMI_DATA.format(properties=self.shape.properties), folder / "event_data.csv")
        return folder

    def write_log(self, file: Path) -> Path:
        agents = [agent.text for agent in AGENTS]
        self.copy(LOG.format(agents=agents, count=len(agents)), file, "HEADER false, QUOTE ''")
        return file

    def write_plausible(self, file: Path) -> Path:
        with zipfile.ZipFile(file, "w") as archive:
            for name, columns in {"visitors": "", "pages": f"'{HOST}' AS hostname, page,"}.items():
                table = file.with_name(f"imported_{name}.csv")
                self.copy(PLAUSIBLE.format(columns=columns), table)
                archive.write(table, table.name)
        return file

    def write_counts(self, file: Path, action: str) -> Path:
        columns = f"'user-' || i % 997 AS \"user\", '{action}-' || i // 997 AS action, 1 AS n"
        self.copy(f"SELECT {columns} FROM range({self.counts}) t (i)", file)
        return file

    def write_articles(self, file: Path) -> Path:
        self.copy(f"SELECT 'article-' || i AS article_id, 5 AS views FROM range({self.articles}) t (i)", file)
        return file

    def copy(self, query: str, file: Path, options: str = "HEADER") -> None:
        self.database.execute(f"COPY ({query}) TO '{file}' (FORMAT csv, {options})")
