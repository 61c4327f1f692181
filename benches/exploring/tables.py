"""The generated year as one Arrow table a day, sorted by visitor and time, with each row's visit."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .year import AGENTS, COUNTRIES, DIRECT, PAGES, SOURCES, days

LONGEST_PAUSE_MS = 30 * 60 * 1000


def tables(rows: int) -> Iterator[pa.Table]:
    pages, sources, countries = pa.array(PAGES), pa.array(SOURCES), pa.array(COUNTRIES)
    referrers = pa.array([None if rank == DIRECT else host for rank, host in enumerate(SOURCES)])
    earlier_visits = 0
    for day in days(rows):
        order = np.lexsort((day.ms_of_day, day.pseudonym))
        visitor, ms_of_day = day.pseudonym[order], day.ms_of_day[order]
        referrer, agent = day.referrer[order], day.agent[order]

        # Visits are found again here, because two generated visits of one visitor may be close enough to merge.
        starts_visit = np.ones(len(order), dtype=bool)
        starts_visit[1:] = (visitor[1:] != visitor[:-1]) | (np.diff(ms_of_day) > LONGEST_PAUSE_MS)
        visit = np.cumsum(starts_visit) - 1

        columns = {
            "visitor": visitor,
            "visit": (earlier_visits + visit).astype(np.uint32),
            "ts": pa.array(int(day.midnight.timestamp()) * 1000 + ms_of_day, pa.timestamp("ms")),
            "page": pages.take(day.page[order]),
            "referrer": referrers.take(referrer),
            "source": sources.take(referrer[starts_visit][visit]),
            "browser": pa.array([known.browser for known in AGENTS]).take(agent),
            "os": pa.array([known.os for known in AGENTS]).take(agent),
            "device": pa.array([known.device for known in AGENTS]).take(agent),
            "country": countries.take(day.country[order]),
        }
        yield pa.table(columns)
        earlier_visits += int(starts_visit.sum())
