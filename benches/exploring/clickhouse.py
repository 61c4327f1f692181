"""A ClickHouse database in a folder, with as many threads as DuckDB."""

import json
from decimal import Decimal
from pathlib import Path

from chdb.session import Session

from .duck import THREADS, Row


class ClickHouse:
    def __init__(self, folder: Path) -> None:
        self.session = Session(str(folder))
        self.run(f"SET max_threads = {THREADS}, output_format_json_quote_64bit_integers = 0")
        self.run("CREATE DATABASE IF NOT EXISTS bench")
        self.run("USE bench")

    def run(self, sql: str) -> str:
        return str(self.session.query(sql, "JSONEachRow"))

    def ask(self, sql: str) -> list[Row]:
        return [json.loads(line, parse_float=Decimal) for line in self.run(sql).splitlines()]

    def load(self, table: str, columns: dict[str, str], order: str, parquet_file: Path) -> None:
        types = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        self.run(f"CREATE OR REPLACE TABLE {table} ({types}) ENGINE = MergeTree ORDER BY ({order})")
        self.run(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM file('{parquet_file}', Parquet)")
        self.run(f"OPTIMIZE TABLE {table} FINAL")

    def size(self) -> int:
        sql = "SELECT sum(bytes_on_disk) AS bytes FROM system.parts WHERE active AND database = 'bench'"
        return int(self.ask(sql)[0]["bytes"])
