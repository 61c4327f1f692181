"""Times each query with warm caches."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import agreement
from .client import Hitmeter
from .figures import Figure
from .questions import QUESTIONS, Question
from .timing import time_in_turn
from .yardsticks import DuckDbHits, clickhouse_hits

ENOUGH_SECONDS = 4


def warm_times(question: Question, engines: dict[str, Callable[[], object]]) -> Iterator[Figure]:
    for ask in engines.values():
        ask()
    times = time_in_turn(engines, ENOUGH_SECONDS)
    for engine, ms in times.items():
        yield Figure(f"{question.name}, {engine}", ms, "ms")
    ours = times.pop("hitmeter")
    if times:
        yield Figure(f"{question.name}, lead over the faster", min(times.values()) / ours, "times")


def alone(hitmeter: Hitmeter) -> Iterator[Figure]:
    for question in QUESTIONS:
        yield from warm_times(question, {"hitmeter": partial(hitmeter.fetch, question.route)})


def beside_yardsticks(hitmeter: Hitmeter, rows: int, folder: Path) -> Iterator[Figure]:
    duck, clickhouse = DuckDbHits(folder), clickhouse_hits(folder)
    for question in QUESTIONS:
        agreement.check(question, hitmeter, duck)
        engines: dict[str, Callable[[], object]] = {
            "hitmeter": partial(hitmeter.fetch, question.route),
            "DuckDB": partial(duck.ask, question.duckdb),
            "ClickHouse": partial(clickhouse.run, question.clickhouse),
        }
        yield from warm_times(question, engines)
    yield Figure("Space, DuckDB", duck.size() / rows, "bytes a row")
    yield Figure("Space, ClickHouse", clickhouse.size() / rows, "bytes a row")
