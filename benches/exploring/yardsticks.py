"""Loads the generated year into DuckDB and ClickHouse, the engines that hitmeter is compared with."""

from pathlib import Path

from .clickhouse import ClickHouse
from .duck import DuckDb
from .tables import tables

COLUMNS = "visitor, visit, ts, page, source, browser, os, device, country"


class DuckDbHits(DuckDb):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "hits.duckdb")

    def load(self, rows: int) -> None:
        self.connection.execute("""
            CREATE TABLE hits (visitor UBIGINT, visit UINTEGER, ts TIMESTAMP_MS, page TEXT, source TEXT,
                               browser TEXT, os TEXT, device TEXT, country TEXT)""")
        # Checkpoints on the way would leave free blocks in the file, which would count as its size.
        self.connection.begin()
        for table in tables(rows):
            self.connection.from_arrow(table).select(COLUMNS).insert_into("hits")
        self.connection.commit()
        self.connection.execute("CHECKPOINT")

    def export(self, file: Path) -> None:
        self.connection.table("hits").write_parquet(str(file))


def clickhouse_hits(folder: Path) -> ClickHouse:
    return ClickHouse(folder / "clickhouse")


def load(rows: int, folder: Path) -> None:
    duck = DuckDbHits(folder)
    duck.load(rows)
    copy = folder / "hits.parquet"
    duck.export(copy)
    texts = dict.fromkeys(["page", "source", "browser", "os", "device", "country"], "LowCardinality(String)")
    columns = {"visitor": "UInt64", "visit": "UInt32", "ts": "DateTime64(3, 'UTC')", **texts}
    clickhouse_hits(folder).load("hits", columns, "toDate(ts), visitor, ts", copy)
    copy.unlink()
