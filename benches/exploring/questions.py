"""The five queries, each written for hitmeter, DuckDB and ClickHouse."""

from dataclasses import dataclass
from datetime import timedelta

from .year import COUNTRIES, DAYS, FIRST_MIDNIGHT, PAGES, SOURCES


@dataclass(frozen=True)
class Question:
    """The SQL returns the same field names and row order as the route, so that the answers can be compared."""

    name: str
    route: str
    duckdb: str
    clickhouse: str
    # A funnel has no total.
    duckdb_total: str | None = None


YEAR = f"from={FIRST_MIDNIGHT.date()}&to={FIRST_MIDNIGHT.date() + timedelta(days=DAYS - 1)}"
EXACT = "count(*) AS pv, count(DISTINCT visitor) AS uv"
ESTIMATED = "count() AS pv, uniq(visitor) AS uv"


def daily_curve(country: str, device: str) -> Question:
    kept = f"FROM hits WHERE country = '{country}' AND device = '{device}'"
    return Question(
        name="Daily curve of one country and device",
        route=f"/stats/query?{YEAR}&metrics=pv,uv&step=day&country={country}&device={device}",
        duckdb=f"""
            SELECT strftime(day, '%Y-%m-%dT00:00:00+00:00') AS start, pv, uv
            FROM (SELECT ts::DATE AS day, {EXACT} {kept} GROUP BY day) ORDER BY day""",
        duckdb_total=f"SELECT {EXACT} {kept}",
        clickhouse=f"SELECT toDate(ts) AS start, {ESTIMATED} {kept} GROUP BY start ORDER BY start",
    )


def top_list(by: str, of: str, value: str) -> Question:
    kept = f"FROM hits WHERE {of} = '{value}'"
    ranked = f"GROUP BY {by} ORDER BY pv DESC, {by} LIMIT 100"
    return Question(
        name=f"Top {by}s of one {of}",
        route=f"/stats/query?{YEAR}&metrics=pv,uv&by={by}&{of}={value}&limit=100",
        duckdb=f"SELECT {by}, {EXACT} {kept} {ranked}",
        duckdb_total=f"SELECT {EXACT} {kept}",
        clickhouse=f"SELECT {by}, {ESTIMATED} {kept} {ranked}",
    )


def bounces_by_source() -> Question:
    figures = "count(*) AS visits, avg(CAST(views = 1 AS INTEGER)) AS bounce_rate, avg(ms) / 1000 AS visit_duration"
    duckdb_visits = """
        SELECT any_value(source) AS source, count(*) AS views, date_diff('ms', min(ts), max(ts)) AS ms
        FROM hits GROUP BY visit"""
    clickhouse_visits = """
        SELECT any(source) AS source, count() AS views, dateDiff('millisecond', min(ts), max(ts)) AS ms
        FROM hits GROUP BY visit"""
    ranked = "GROUP BY source ORDER BY visits DESC, source"
    return Question(
        name="Bounce rate and duration by source",
        route=f"/stats/query?{YEAR}&metrics=visits,bounce_rate,visit_duration&by=source&limit={len(SOURCES)}",
        duckdb=f"SELECT source, {figures} FROM ({duckdb_visits}) {ranked}",
        duckdb_total=f"SELECT {figures} FROM ({duckdb_visits})",
        clickhouse=f"SELECT source, {figures} FROM ({clickhouse_visits}) {ranked}",
    )


def funnel(first: str, second: str, third: str, within_seconds: int) -> Question:
    kept = f"FROM hits WHERE page IN ('{first}', '{second}', '{third}')"
    so_far = "OVER (PARTITION BY visitor ORDER BY ts ROWS UNBOUNDED PRECEDING)"
    within_ms = within_seconds * 1000
    return Question(
        name="Funnel of three pages",
        route=f"/stats/funnel?{YEAR}&stage=page:{first}&stage=page:{second}&stage=page:{third}&within={within_seconds}",
        # Each row keeps only the latest funnel start that leads to it, since that leaves the most time.
        duckdb=f"""
            WITH kept AS (SELECT visitor, page, ts {kept}),
            started AS (SELECT *, max(CASE WHEN page = '{first}' THEN ts END) {so_far} AS start FROM kept),
            continued AS (SELECT *, max(CASE WHEN page = '{second}' THEN start END) {so_far} AS chain FROM started)
            SELECT unnest(['page:{first}', 'page:{second}', 'page:{third}']) AS stage, unnest([
                count(DISTINCT visitor) FILTER (page = '{first}'),
                count(DISTINCT visitor) FILTER (page = '{second}' AND date_diff('ms', start, ts) <= {within_ms}),
                count(DISTINCT visitor) FILTER (page = '{third}' AND date_diff('ms', chain, ts) <= {within_ms})
            ]) AS uv FROM continued""",
        clickhouse=f"""
            SELECT countIf(reached >= 1), countIf(reached >= 2), countIf(reached >= 3) FROM (
                SELECT windowFunnel({within_ms})(
                    toUInt64(toUnixTimestamp64Milli(ts)), page = '{first}', page = '{second}', page = '{third}'
                ) AS reached {kept} GROUP BY visitor)""",
    )


# The filters name the most common page and referrer, since those leave the most work.
QUESTIONS = [
    daily_curve(country=COUNTRIES[1], device="Mobile"),
    top_list(by="source", of="page", value=PAGES[0]),
    top_list(by="page", of="source", value=SOURCES[1]),
    bounces_by_source(),
    funnel(PAGES[0], PAGES[1], PAGES[2], within_seconds=86_400),
]
