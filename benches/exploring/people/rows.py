"""The rows that a simulation gives to hitmeter and to DuckDB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..year import FIRST_MIDNIGHT, Numbers

FIRST_MS = int(FIRST_MIDNIGHT.timestamp()) * 1000
# Stands for no value in a column of numbers.
MISSING = -1
CLS_UNITS = 1000
PART_ROWS = 1 << 23

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    """Both tables have `ms` since the year began, `device`, `user` and `page`. Texts are indexes into product's lists.

    `hits` has page views and events, with `event`, `variant`, `origin`, `price` and `is_passive`. A server's event has
    no device. `reports` has `engaged_ms`, `scroll`, `lcp`, `inp` and `cls`. A simulation may add columns of its own.
    """

    hits: pa.Table
    reports: pa.Table


def table_of(**columns: Numbers | Flags) -> pa.Table:
    return pa.table({name: pa.array(column, mask=column == MISSING) for name, column in columns.items()})


def texts(values: Sequence[str | None], indexes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.array(values, pa.string()).dictionary_encode().take(indexes)


def in_parts(table: pa.Table, convert: Callable[[pa.Table], pa.Table], order: Numbers) -> pa.RecordBatchReader:
    """Converts the rows in that order, a part at a time, because 100 million of them fit in memory only once."""
    parts = (convert(table.take(order[first : first + PART_ROWS])) for first in range(0, len(order), PART_ROWS))
    batches = (batch for part in parts for batch in part.to_batches())
    return pa.RecordBatchReader.from_batches(convert(table.slice(0, 1)).schema, batches)


def scrambled(numbers: Numbers) -> NDArray[np.uint64]:
    """Maps distinct numbers to distinct ones that look random, as hashes do."""
    bits = numbers.astype(np.uint64)
    for _ in range(3):
        bits = bits * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        bits ^= bits >> np.uint64(32)
    return bits


def pseudonym_of(user: int) -> int:
    return int(scrambled(np.array([2 * user]))[0])


def pseudonyms(table: pa.Table) -> dict[str, pa.Array]:
    """The pseudonyms of each row's device and user. A server's event has its user for a device."""
    device, user = (table[name].fill_null(MISSING).to_numpy() for name in ("device", "user"))
    return {
        "visitor": pa.array(scrambled(np.where(device == MISSING, 2 * user, 2 * device + 1))),
        "user": pa.array(scrambled(2 * user), mask=user == MISSING),
    }
