"""Writes rows into the export of an empty site, because an import is the fastest way into hitmeter."""

import json
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..year import AGENTS, DAY_MS, Numbers
from .product import EVENTS, FROM_DOCS, HOST, ORIGINS, PAGES, PRICES, VARIANTS
from .rows import CLS_UNITS, FIRST_MS, Rows, in_parts, pseudonyms, texts

# The stored codes of the series that counts what came in, and of its step.
INTAKE, DAY = 4, 5


def common_columns(table: pa.Table) -> dict[str, pa.Array]:
    ms = FIRST_MS + table["ms"].to_numpy()
    return {
        "date": pa.array((ms // DAY_MS).astype(np.int32), pa.date32()),
        "time": pa.array(ms),
        **pseudonyms(table),
        "user_is_trusted": table["user"].is_valid(),
        "page": texts(PAGES, table["page"]),
    }


def detail_of(hits: pa.Table) -> pa.Table:
    columns = common_columns(hits) | {
        "passive": hits["is_passive"],
        "host": texts([HOST] * len(PAGES), hits["page"]),
        "event": texts(EVENTS, hits["event"]),
        "props": texts([json.dumps({"variant": variant}) for variant in VARIANTS], hits["variant"]),
        "value": pa.array([price.amount for price in PRICES], pa.decimal128(38, 9)).take(hits["price"]),
        "currency": texts([price.currency for price in PRICES], hits["price"]),
    }
    # hitmeter stores no referrer under the page's own domain.
    columns["referrer"] = texts(
        [None if origin == FROM_DOCS else origin.referrer for origin in ORIGINS], hits["origin"]
    )
    for name in ("utm_source", "utm_medium", "utm_campaign", "click"):
        columns[name] = texts([getattr(origin, name) for origin in ORIGINS], hits["origin"])
    agent = pc.subtract(hits["device"], pc.multiply(pc.divide(hits["device"], len(AGENTS)), len(AGENTS)))
    for name in ("browser", "os", "device"):
        columns[name] = texts([getattr(known, name) for known in AGENTS], agent)
    return pa.table(columns)


def engagement_of(reports: pa.Table) -> pa.Table:
    shifts = pa.array([Decimal(units) / CLS_UNITS for units in range(CLS_UNITS + 1)], pa.decimal128(38, 6))
    measures = {name: reports[name] for name in ("engaged_ms", "scroll", "lcp", "inp")}
    return pa.table(common_columns(reports) | measures | {"cls": shifts.take(reports["cls"])})


def intake_of(hits: pa.Table) -> pa.Table:
    """hitmeter answers for a day only if it has as many rows as were counted."""
    day, is_view = hits["ms"].to_numpy() // DAY_MS, hits["event"].is_null().to_numpy()
    return pa.Table.from_pylist(
        [
            {"series": INTAKE, "step": DAY, "bucket": (FIRST_MS + number * DAY_MS) // 1000, "key": key, "count": count}
            for key, days in {"hits:counted": day[is_view], "events:counted": day[~is_view]}.items()
            for number, count in enumerate(np.bincount(days).tolist())
            if count
        ]
    )


def order_of_dates(table: pa.Table) -> Numbers:
    return np.argsort((table["ms"].to_numpy() // DAY_MS).astype(np.int16), kind="stable")


def write(file: Path, batches: pa.RecordBatchReader) -> int:
    """Gives the file's checksum."""
    schema = batches.schema
    text_columns = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with pq.ParquetWriter(file, schema, compression="none", use_dictionary=text_columns, write_statistics=False) as out:
        for batch in batches:
            out.write_batch(batch)
    with pa.memory_map(str(file)) as written:
        return zlib.crc32(written.read_buffer())


def fill(folder: Path, rows: Rows) -> None:
    manifest_file = folder / "site.json"
    manifest = json.loads(manifest_file.read_text())
    files = {
        "detail.parquet": in_parts(rows.hits, detail_of, order_of_dates(rows.hits)),
        "engagement.parquet": in_parts(rows.reports, engagement_of, order_of_dates(rows.reports)),
        "sketches/tallies.parquet": intake_of(rows.hits).to_reader(),
    }
    for name, batches in files.items():
        manifest["checksums"][name] = write(folder / name, batches)
    manifest_file.write_text(json.dumps(manifest))
