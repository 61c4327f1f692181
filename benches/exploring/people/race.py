"""Checks hitmeter's answers, and times them with warm caches."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from ..agreement import difference
from ..client import Hitmeter, Refusal
from ..figures import Figure
from ..timing import time_in_turn
from .database import Database
from .questions import ABOUT_A_DAY, ABOUT_THE_YEAR, Expectation, Question

ENOUGH_SECONDS = 2


def figures(name: str, engines: dict[str, Callable[[], object]]) -> Iterator[Figure]:
    for engine, ms in time_in_turn(engines, ENOUGH_SECONDS).items():
        yield Figure(f"{name}, {engine}", ms, "ms")


class Race:
    """It goes on after a wrong answer, so that one run shows all of them."""

    def __init__(self, hitmeter: Hitmeter) -> None:
        self.hitmeter = hitmeter
        self.failures = 0

    def fail(self, message: str) -> None:
        print(f"FAILED: {message}", file=sys.stderr)
        self.failures += 1

    def is_answered(self, site: str, expectation: Expectation | Question) -> bool:
        """Asks once, which also warms the caches. An expectation's rows must be those of the answer."""
        question = expectation.question if isinstance(expectation, Expectation) else expectation
        try:
            answer = self.hitmeter.ask(question.route_for(site))
        except Refusal as refusal:
            self.fail(str(refusal))
            return False
        if isinstance(expectation, Expectation) and (found := difference(question.rows_of(answer), expectation.rows)):
            self.fail(f"{question.route_for(site)}\n{found}")
        return True

    def check(self, site: str, expectations: list[Expectation]) -> None:
        for expectation in expectations:
            self.is_answered(site, expectation)

    def asking(self, site: str, question: Question) -> Callable[[], object]:
        return partial(self.hitmeter.fetch, question.route_for(site))

    def year(self, site: str, database: Database, has_yardsticks: bool) -> Iterator[Figure]:
        clickhouse = database.prepared_in_clickhouse() if has_yardsticks else None
        for question in ABOUT_THE_YEAR:
            expectation = Expectation(question, database.from_prepared_rows(question))
            engines = {"warm": self.asking(site, question)} if self.is_answered(site, expectation) else {}
            if clickhouse:
                if database.from_raw_rows(question) != expectation.rows:
                    self.fail(f"{question.name}: DuckDB's two answers differ")
                engines["DuckDB"] = partial(database.from_raw_rows, question)
                engines["DuckDB prepared"] = partial(database.from_prepared_rows, question)
            if clickhouse and question.clickhouse:
                if found := difference(clickhouse.ask(question.clickhouse), expectation.rows):
                    self.fail(f"{question.name}: ClickHouse's answer differs\n{found}")
                engines["ClickHouse prepared"] = partial(clickhouse.run, question.clickhouse)
            yield from figures(question.name, engines)

    def day(self, databases: dict[str, Database]) -> Iterator[Figure]:
        for question in ABOUT_A_DAY:
            engines = {
                f"{site} warm": self.asking(site, question)
                for site, database in databases.items()
                if self.is_answered(site, Expectation(question, database.from_prepared_rows(question)))
            }
            yield from figures(question.name, engines)

    def alone(self, site: str) -> Iterator[Figure]:
        for question in ABOUT_THE_YEAR:
            if self.is_answered(site, question):
                yield from figures(question.name, {"warm": self.asking(site, question)})
