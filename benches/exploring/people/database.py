"""The rows in DuckDB, sorted by device and time, with every text as an enum.

`stored_hits` and `reports` are the raw rows. DuckDB is spared some of hitmeter's work: sources are already named and
prices converted. It also relies on what holds for these rows only: a visit ends at a pause or a campaign, and no
two users take turns on a device within an hour.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clickhouse import ClickHouse
from ..duck import DuckDb, Row
from ..tables import LONGEST_PAUSE_MS
from ..year import DAY_MS
from .product import EVENTS, ORIGINS, PAGES, PRICES, VARIANTS, value_of
from .questions import Question
from .rows import FIRST_MS, Rows, in_parts, pseudonyms, texts

LINK_MS = 30 * DAY_MS
SOURCES = [origin.source for origin in ORIGINS]
STEPS = [f"page:{page}" for page in PAGES] + [f"event:{event}" for event in EVENTS]
ENUMS = {"page": PAGES, "event": EVENTS, "step": STEPS, "arm": VARIANTS, "source": SOURCES}


# A window with no order reads the table as it is sorted, which is several times as fast as sorting it again.
SO_FAR = "OVER (ROWS UNBOUNDED PRECEDING)"

# The spans of time in which a device's anonymous rows are a user's. A join with them beats windows and ASOF joins.
LINKS = f"""
    SELECT visitor AS device, "user" AS owner,
        greatest(lag(last_ms) OVER by_time + 1, first_ms - {LINK_MS}) AS since,
        greatest(last_ms, least(last_ms + {LINK_MS}, lead(first_ms) OVER by_time - {LINK_MS} - 1)) AS until
    FROM (
        SELECT visitor, "user", min(ms) AS first_ms, max(ms) AS last_ms FROM hits
        WHERE "user" IS NOT NULL AND NOT is_from_server GROUP BY visitor, "user", ms // 3600000)
    WINDOW by_time AS (PARTITION BY visitor ORDER BY first_ms)"""


def with_person(rows: str) -> str:
    return f"""
        SELECT r.*, coalesce("user", owner, visitor) AS person FROM {rows} AS r
        LEFT JOIN links ON if("user" IS NULL, visitor, NULL) = device AND ms BETWEEN since AND until"""


# What the questions read. DuckDB works out only the tables and columns that a question uses.
FROM_RAW_ROWS = {
    "links": LINKS,
    "marked_hits": f"""
        SELECT *, NOT is_from_server AND (
            has_campaign OR visitor IS DISTINCT FROM lag(visitor) OVER () OR ms - lag(ms) OVER () > {LONGEST_PAUSE_MS}
        ) AS starts_visit FROM hits""",
    "device_hits": f"""
        SELECT *, last_value(if(starts_visit, ms, NULL) IGNORE NULLS) {SO_FAR} AS start,
            last_value(origin IGNORE NULLS) {SO_FAR} AS source
        FROM marked_hits""",
    "people_hits": with_person("hits"),
    "visit_hits": with_person("device_hits"),
    "visits": f"SELECT person, ms AS start, origin AS source FROM ({with_person('marked_hits')}) WHERE starts_visit",
}
PREPARED = {
    **dict.fromkeys(["hits", "device_hits", "people_hits", "visit_hits"], "FROM prepared_hits"),
    "visits": "FROM prepared_visits",
}


def with_tables(tables: dict[str, str]) -> str:
    return "WITH " + ", ".join(f"{name} AS NOT MATERIALIZED ({query})" for name, query in tables.items())


def raw_tables(scope: str = "true") -> str:
    return with_tables({"hits": f"FROM stored_hits WHERE {scope}", **FROM_RAW_ROWS})


class Database(DuckDb):
    def from_raw_rows(self, question: Question) -> list[Row]:
        return self.ask(f"{raw_tables(question.scope)}, {question.sql}")

    def from_prepared_rows(self, question: Question) -> list[Row]:
        return self.ask(f"{with_tables(PREPARED)}, {question.sql}")

    def load(self, rows: Rows) -> None:
        for name, values in ENUMS.items():
            self.connection.execute(f"CREATE TYPE {name} AS ENUM {tuple(sorted(set(values)))}")
        # The simulation's rows are still in memory, so large sorts must go to disk.
        self.connection.execute("SET memory_limit = '8GB'")
        enums = "event::event AS event, step::step AS step, variant::arm AS variant, origin::source AS origin"
        self.store("stored_hits", in_parts(rows.hits, stored_hits, np.arange(len(rows.hits))), enums)
        self.store("reports", in_parts(rows.reports, stored_reports, np.arange(len(rows.reports))))
        self.connection.execute(f"CREATE TABLE prepared_hits AS {raw_tables()} FROM visit_hits ORDER BY visitor, ms")
        self.connection.execute("""
            CREATE TABLE prepared_visits AS
            SELECT person, start, source FROM prepared_hits WHERE starts_visit ORDER BY person, start""")
        self.connection.execute("CHECKPOINT")

    def prepared_in_clickhouse(self) -> ClickHouse:
        """Copies the prepared rows at the first call."""
        folder = Path(f"{self.file}.clickhouse")
        clickhouse, copy = ClickHouse(folder), folder / "copy.parquet"
        if not clickhouse.ask("SHOW TABLES LIKE 'visits'"):
            steps = f"Enum16({', '.join(repr(step) for step in sorted(STEPS))})"
            hits = {"visitor": "UInt64", "person": "UInt64", "start": "Int64", "ms": "Int64", "step": steps}
            hits |= {"event": "LowCardinality(String)", "value": "Decimal(18, 9)", "is_from_server": "Bool"}
            visits = {"person": "UInt64", "start": "Int64", "source": "LowCardinality(String)"}
            for table, columns, order in [("hits", hits, "visitor, ms"), ("visits", visits, "person, start")]:
                self.connection.table(f"prepared_{table}").select(*columns).write_parquet(str(copy))
                clickhouse.load(table, columns, order, copy)
                copy.unlink()
        return clickhouse

    def store(self, name: str, batches: pa.RecordBatchReader, casts: str = "") -> None:
        given = self.connection.from_arrow(batches)
        given.select(f"* REPLACE (page::page AS page, {casts})").order("visitor, ms").create(name)


def common_columns(table: pa.Table) -> dict[str, pa.Array]:
    return {"ms": pc.add(table["ms"], FIRST_MS), **pseudonyms(table), "page": texts(PAGES, table["page"])}


def stored_hits(hits: pa.Table) -> pa.Table:
    columns = common_columns(hits) | {
        "event": texts(EVENTS, hits["event"]),
        "step": texts(STEPS, pc.coalesce(pc.add(hits["event"], len(PAGES)), hits["page"])),
        "variant": texts(VARIANTS, hits["variant"]),
        "origin": texts(SOURCES, hits["origin"]),
        "has_campaign": pa.array([origin.is_campaign for origin in ORIGINS]).take(hits["origin"]).fill_null(False),
        "is_from_server": hits["device"].is_null(),
        "value": pa.array([value_of(price) for price in PRICES], pa.decimal128(18, 9)).take(hits["price"]),
    }
    return pa.table(columns)


def stored_reports(reports: pa.Table) -> pa.Table:
    measures = {name: reports[name].cast(pa.int32()) for name in ("engaged_ms", "scroll", "lcp", "inp", "cls")}
    return pa.table(common_columns(reports) | measures)
