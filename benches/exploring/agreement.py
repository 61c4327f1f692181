"""Fails unless hitmeter's answer equals DuckDB's."""

import math
from decimal import Decimal
from itertools import zip_longest

from .client import Hitmeter
from .duck import DuckDb, Row
from .questions import Question


def same_value(ours: object, theirs: object) -> bool:
    # The two divide in different orders, so a mean may differ in its last digits.
    if isinstance(ours, int | Decimal) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-9)
    return ours == theirs


def difference(ours: list[Row], theirs: list[Row]) -> str | None:
    if not theirs:
        return "no row matches, so give more rows"
    missing: Row = {}
    for our_row, their_row in zip_longest(ours, theirs, fillvalue=missing):
        if our_row.keys() != their_row.keys() or not all(same_value(our_row[key], their_row[key]) for key in our_row):
            return f"hitmeter has {our_row}\nin place of  {their_row}"
    return None


def check_rows(question: Question, ours: list[Row], theirs: list[Row]) -> None:
    if found := difference(ours, theirs):
        raise SystemExit(f"{question.route}\n{found}")


def check(question: Question, hitmeter: Hitmeter, duck: DuckDb) -> None:
    answer = hitmeter.ask(question.route)
    if question.duckdb_total is None:
        # The yardsticks are spared the waits between stages, which `benches/people` checks.
        stages = [{"stage": stage["stage"], "uv": stage["uv"]} for stage in answer["stages"]]
        check_rows(question, stages, duck.ask(question.duckdb))
        return
    # A curve has a point for each empty day too, and SQL has no row for it.
    busy_rows = [row for row in answer["rows"] if row.get("pv") != 0]
    check_rows(question, busy_rows, duck.ask(question.duckdb))
    check_rows(question, [answer["total"]], duck.ask(question.duckdb_total))
