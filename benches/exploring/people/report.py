"""Lays figures out as a table: a line for each question, and a column for each way of asking it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

RATIOS = [
    ("warm", "DuckDB"),
    ("first", "DuckDB"),
    ("warm", "DuckDB prepared"),
    ("warm", "ClickHouse prepared"),
    ("year warm", "month warm"),
    ("year first", "month first"),
]
NAME_WIDTH = 30


def table(lines: Iterable[str]) -> Iterator[str]:
    """Each line is a figure that is named "question, column". A figure with no comma stands under the table."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    headings, notes = {}, []
    for line in lines:
        name, value, unit = line.rstrip("\n").split("\t")
        question, _, column = name.rpartition(", ")
        if question:
            values[question][column] = float(value)
            headings[column] = f"{column} {unit}"
        else:
            notes.append(f"  {name}: {float(value):,.1f}".removesuffix(".0") + f" {unit}")

    for row in values.values():
        for ours, theirs in RATIOS:
            if ours in row and theirs in row:
                ratio = f"{ours}/{theirs}"
                row[ratio], headings[ratio] = row[ours] / row[theirs], ratio

    yield "  ".join([" " * (NAME_WIDTH + 2), *(f"{heading:>9}" for heading in headings.values())])
    for question, row in values.items():
        cells = [f"{row.get(column, float('nan')):{max(len(heading), 9)}.2f}" for column, heading in headings.items()]
        yield "  ".join([f"  {question:{NAME_WIDTH}}", *cells])
    yield from notes
