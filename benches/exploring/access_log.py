"""Writes the generated year as an access log in the combined format."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from .geoip import FIRST_OCTET
from .year import AGENTS, DIRECT, PAGES, SOURCES, Day, days

# A visitor's number becomes the last three octets of their address. That limits the visitors, and so the rows.
MOST_ROWS = 160_000_000

OCTETS = pa.array([str(octet) for octet in range(256)])
CLOCKS = pa.array([f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(86_400)])
FRACTIONS = pa.array([f".{ms:03}" for ms in range(1000)])
REQUESTS = pa.array([f'"GET {page} HTTP/1.1" 200 5120 ' for page in PAGES])
REFERRERS = pa.array(['"-" ' if rank == DIRECT else f'"https://{host}/" ' for rank, host in enumerate(SOURCES)])
LINE_ENDS = pa.array([f'"{agent.text}"\n' for agent in AGENTS])


def text_of(day: Day) -> pa.Buffer:
    octets = [FIRST_OCTET + day.country, day.visitor >> 16, day.visitor >> 8 & 255, day.visitor & 255]
    addresses = pc.binary_join_element_wise(*(OCTETS.take(octet) for octet in octets), ".")
    pieces = [
        addresses,
        f" - - [{day.midnight:%d/%b/%Y}:",
        CLOCKS.take(day.ms_of_day // 1000),
        FRACTIONS.take(day.ms_of_day % 1000),
        " +0000] ",
        REQUESTS.take(day.page),
        REFERRERS.take(day.referrer),
        LINE_ENDS.take(day.agent),
    ]
    lines = pc.binary_join_element_wise(*pieces, "")
    all_lines = pa.ListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(all_lines, "")[0].as_buffer()


def write(rows: int, output: BinaryIO) -> None:
    if rows > MOST_ROWS:
        raise SystemExit(f"there are addresses for only {MOST_ROWS} rows")
    output.writelines(text_of(day) for day in days(rows))
