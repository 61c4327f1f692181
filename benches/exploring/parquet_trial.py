"""Measures the size and read time of the generated year as one Parquet file for each day."""

import statistics
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .figures import Figure
from .tables import tables

TEXTS = ["page", "referrer", "browser", "os", "device", "country"]
# Finding one page's sources means finding visits, which takes the visitor and the time.
READ_TEXTS = ["page", "referrer"]
READ_COLUMNS = ["visitor", "ts", *READ_TEXTS]
TRIES = 5


def read_seconds(files: list[Path]) -> float:
    started = time.perf_counter()
    for file in files:
        pq.ParquetFile(file, read_dictionary=READ_TEXTS).read(READ_COLUMNS, use_threads=False)
    return time.perf_counter() - started


def measure(rows: int) -> list[Figure]:
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for day, table in enumerate(tables(rows)):
            file = Path(folder, f"{day}.parquet")
            # A dictionary of times would be as long as the column, so they are stored as differences.
            pq.write_table(
                table.select(["visitor", "ts", *TEXTS]),
                file,
                compression="zstd",
                use_dictionary=TEXTS,
                column_encoding={"ts": "DELTA_BINARY_PACKED"},
            )
            files.append(file)
        size = sum(file.stat().st_size for file in files)
        seconds = statistics.median(read_seconds(files) for _ in range(TRIES))
    return [
        Figure("Space, Parquet by day", size / rows, "bytes a row"),
        Figure("Reading Parquet for the sources of one page, one thread", seconds, "s"),
    ]
