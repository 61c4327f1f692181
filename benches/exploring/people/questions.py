"""The questions about people, each as a route and as SQL. database.py describes the tables."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..duck import Row
from ..questions import YEAR
from ..year import DAY_MS, DAYS, FIRST_MIDNIGHT
from . import answers
from .answers import ALL
from .rows import CLS_UNITS, FIRST_MS, MISSING, pseudonym_of
from .simulation import FIRST_CUSTOMER


@dataclass(frozen=True)
class Question:
    name: str
    route: str
    rows_of: Callable[[Any], list[Row]]
    # Goes on from a `WITH` that has defined the tables, and gives what `rows_of` does. Empty if only the truth is asked.
    sql: str = ""
    # Keeps the rows of `hits` that the answer can depend on.
    scope: str = "true"
    # The same for ClickHouse, on prepared rows. Only some questions have it.
    clickhouse: str = ""

    def route_for(self, site: str) -> str:
        return f"{self.route}&site={site}"


@dataclass(frozen=True)
class Expectation:
    question: Question
    rows: list[Row]


STAGES = ["page:/pricing", "event:Signup", "event:Payment"]
ALL_GROUPS = "limit=10000"
CREDIT_MS = 90 * DAY_MS
WEEK_MS = 7 * DAY_MS
FIRST_MONDAY_MS = FIRST_MS - FIRST_MIDNIGHT.weekday() * DAY_MS
LAST_DAY = FIRST_MIDNIGHT + timedelta(days=DAYS - 1)

FIRST_VISITS = """
    first_visits AS (SELECT person, min(start) AS start, arg_min(source, start) AS source FROM visits GROUP BY person)"""


def credited(kept: str) -> str:
    """The rows that pass a condition, with their credited visit, and the start of their person's latest one."""
    return f"""
        kept AS (SELECT * FROM people_hits WHERE {kept}),
        their_visits AS (SELECT person, start, source FROM visits SEMI JOIN kept USING (person)),
        credited AS (
            SELECT kept.*, latest.start AS latest_start,
                CASE WHEN ms - led.start <= {CREDIT_MS} THEN led.start
                     WHEN ms - latest.start <= {CREDIT_MS} THEN latest.start END AS last_start,
                CASE WHEN ms - led.start <= {CREDIT_MS} THEN led.source
                     WHEN ms - latest.start <= {CREDIT_MS} THEN latest.source END AS last_source
            FROM kept
            ASOF LEFT JOIN their_visits AS latest ON kept.person = latest.person AND ms >= latest.start
            ASOF LEFT JOIN (FROM their_visits WHERE source <> 'Direct') AS led
                ON kept.person = led.person AND ms >= led.start)"""


def grouped(by: str, figures: str, kept: str) -> str:
    """Groups the rows that pass a condition by `first.source`, `last.source` or `returning`."""
    tables, rows, value = {
        "first.source": (
            FIRST_VISITS,
            f"(FROM people_hits WHERE {kept}) LEFT JOIN first_visits USING (person)",
            "first_visits.source",
        ),
        "last.source": (credited(kept), "credited", "last_source"),
        "returning": (
            f"{FIRST_VISITS}, {credited(kept)}",
            "credited LEFT JOIN first_visits USING (person)",
            "if(is_from_server, last_start, latest_start) > first_visits.start",
        ),
    }[by]
    return f"""{tables}
        SELECT coalesce(name::TEXT, '(none)') AS "{by}", * EXCLUDE (name)
        FROM (SELECT {value} AS name, {figures} FROM {rows} GROUP BY name) ORDER BY 1"""


FIRST_SOURCE_REVENUE = """
    SELECT if(source = '', '(none)', source) AS "first.source", sum(paid) AS value, count() AS uv
    FROM (SELECT person, sum(value) AS paid FROM hits WHERE event = 'Payment' GROUP BY person) AS payers
    LEFT JOIN (
        SELECT person, argMin(source, start) AS source FROM visits
        WHERE person IN (SELECT person FROM hits WHERE event = 'Payment') GROUP BY person) AS firsts USING (person)
    GROUP BY 1 ORDER BY 1"""


def revenue(by: str) -> Question:
    return Question(
        f"Revenue by {by.replace('.', ' ')}",
        f"/stats/query?{YEAR}&event=Payment&by={by}&metrics=value,uv&{ALL_GROUPS}",
        answers.groups,
        grouped(by, "sum(value) AS value, count(DISTINCT person) AS uv", "event = 'Payment'"),
        clickhouse=FIRST_SOURCE_REVENUE if by == "first.source" else "",
    )


TOTALS = Question("Totals", f"/stats/query?{YEAR}&metrics=pv,events,uv,visits,value", answers.total)

RETURNING = Question(
    "People by returning",
    f"/stats/query?{YEAR}&by=returning&metrics=uv,visits",
    answers.groups,
    f"""{FIRST_VISITS}, {credited("is_from_server")},
        seen AS (
            SELECT person, start, 1 AS visits FROM visits UNION ALL SELECT person, last_start, 0 FROM credited)
        SELECT coalesce(name::TEXT, '(none)') AS "returning", uv, visits FROM (
            SELECT seen.start > first_visits.start AS name, count(DISTINCT person) AS uv, sum(visits) AS visits
            FROM seen LEFT JOIN first_visits USING (person) GROUP BY name)
        ORDER BY 1""",
)

EXPERIMENT = Question(
    "A/B test",
    f"/stats/query?{YEAR}&event=Signup&by=who.prop.variant&metrics=uv,conversion_rate",
    answers.groups,
    """tested AS (
            SELECT person, any_value(variant) AS variant, bool_or(event = 'Signup') AS signed_up
            FROM people_hits GROUP BY person)
        SELECT coalesce(variant::TEXT, '(none)') AS "who.prop.variant", count(*) FILTER (signed_up) AS uv,
            uv / count(*) AS conversion_rate
        FROM tested GROUP BY variant HAVING uv > 0 ORDER BY 1""",
)

# With no time limit, a person's first view of the prices gets them furthest.
FUNNEL = Question(
    "Funnel by source with times",
    f"/stats/funnel?{YEAR}&{'&'.join(f'stage={stage}' for stage in STAGES)}&by=source&{ALL_GROUPS}",
    answers.stages,
    f"""staged AS MATERIALIZED (
            SELECT person, ms, event, source FROM visit_hits
            WHERE event IS NULL AND page = '/pricing' OR event IN ('Signup', 'Payment')),
        one AS (SELECT person, min(ms) AS t1, arg_min(source, ms) AS source FROM staged WHERE event IS NULL GROUP BY ALL),
        two AS (
            SELECT person, min(ms) AS t2 FROM staged JOIN one USING (person)
            WHERE event = 'Signup' AND ms > t1 GROUP BY person),
        three AS (
            SELECT person, min(ms) AS t3 FROM staged JOIN two USING (person)
            WHERE event = 'Payment' AND ms > t2 GROUP BY person),
        funnels AS (
            SELECT coalesce(source::TEXT, '{ALL}') AS name, [count(t1), count(t2), count(t3)] AS counts,
                [NULL, median(t2 - t1) / 1000, median(t3 - t2) / 1000] AS medians
            FROM one LEFT JOIN two USING (person) LEFT JOIN three USING (person) GROUP BY ROLLUP (source))
        SELECT name AS source, {STAGES}[n] AS stage, counts[n] AS uv, medians[n] AS median_seconds
        FROM funnels, range(1, {len(STAGES) + 1}) AS stages(n) ORDER BY name, n""",
)

RETENTION = Question(
    "Weekly retention",
    f"/stats/retention?{YEAR}&step=week",
    answers.cohorts,
    f"""active AS (
            SELECT bit_or(1::BIGINT << (ms - {FIRST_MONDAY_MS}) // {WEEK_MS}) AS weeks FROM people_hits GROUP BY person),
        patterns AS (SELECT weeks, bit_count((weeks & -weeks) - 1) AS cohort, count(*) AS n FROM active GROUP BY weeks)
        SELECT strftime(epoch_ms({FIRST_MONDAY_MS} + cohort::BIGINT * {WEEK_MS}), '%Y-%m-%dT00:00:00+00:00') AS start,
            later, sum(n) AS people
        FROM patterns, range({MISSING}, {DAYS // 7 + 2}) AS steps(later)
        WHERE (weeks >> cohort + greatest(later, 0)) & 1 = 1 GROUP BY cohort, later ORDER BY cohort, later""",
    clickhouse=f"""
        WITH bitPositionsToArray(weeks) AS active, toInt64(active[1]) AS cohort
        SELECT formatDateTime(toDateTime(intDiv({FIRST_MONDAY_MS} + cohort * {WEEK_MS}, 1000), 'UTC'), '%FT00:00:00+00:00')
            AS start, later, sum(n) AS people
        FROM (
            SELECT weeks, count() AS n FROM (
                SELECT groupBitOr(bitShiftLeft(toUInt64(1), intDiv(ms - {FIRST_MONDAY_MS}, {WEEK_MS}))) AS weeks
                FROM hits GROUP BY person)
            GROUP BY weeks)
        ARRAY JOIN arrayPushFront(arrayMap(week -> toInt64(week) - cohort, active), {MISSING}) AS later
        GROUP BY cohort, later ORDER BY cohort, later""",
)

RETENTION_OF_MEMBERS = Question(
    "Weekly retention of members",
    f"/stats/retention?{YEAR}&step=week&start=event:Signup&return=page:/app/*",
    answers.cohorts,
)

JOURNEYS = Question(
    "Journeys from the home page",
    f"/stats/journeys?{YEAR}&start=page:/&steps=4&limit=100",
    answers.ranking,
    """moves AS MATERIALIZED (
            SELECT visitor, start, ms, step FROM device_hits
            QUALIFY NOT is_from_server AND (starts_visit OR step <> lag(step) OVER ())),
        homes AS (SELECT visitor, start, min(ms) AS home FROM moves WHERE step = 'page:/' GROUP BY ALL),
        paths AS (
            SELECT arg_min(enum_code(step), ms, 4) AS codes FROM moves JOIN homes USING (visitor, start)
            WHERE ms >= home GROUP BY visitor, start),
        ranked AS (SELECT codes, count(*) AS visits FROM paths GROUP BY codes ORDER BY visits DESC, codes LIMIT 100)
        SELECT list_select(enum_range(NULL::step), [code + 1 FOR code IN codes]) AS path, visits
        FROM ranked ORDER BY visits DESC, codes""",
    clickhouse="""
        SELECT arrayMap(step -> toString(step), arraySlice(steps, indexOf(steps, 'page:/'), 4) AS codes) AS path,
            count() AS visits
        FROM (
            SELECT arrayCompact(arraySort((step, ms) -> ms, groupArray(step), groupArray(ms))) AS steps
            FROM hits WHERE NOT is_from_server GROUP BY visitor, start HAVING max(step = 'page:/'))
        GROUP BY codes ORDER BY visits DESC, codes LIMIT 100""",
)

VITALS = Question(
    "Vitals and time by page",
    f"/stats/query?{YEAR}&by=page&metrics=pv,time_on_page,scroll_depth,lcp,inp,cls&limit=100",
    answers.ranking,
    f"""views AS (SELECT visitor, page, ms FROM hits WHERE event IS NULL),
        top AS (SELECT page, count(*) AS pv FROM views GROUP BY page ORDER BY pv DESC, page LIMIT 100),
        reported AS (
            SELECT r.page, sum(engaged_ms) AS engaged_ms, max(scroll) AS scroll,
                arg_max(lcp, r.ms) AS lcp, arg_max(inp, r.ms) AS inp, arg_max(cls, r.ms) AS cls
            FROM (FROM reports SEMI JOIN top USING (page)) AS r
            ASOF JOIN (FROM views SEMI JOIN top USING (page)) AS v
                ON r.visitor = v.visitor AND r.page = v.page AND r.ms >= v.ms
            GROUP BY r.visitor, r.page, v.ms),
        figures AS (
            SELECT page, avg(engaged_ms) / 1000 AS time_on_page, avg(scroll) AS scroll_depth,
                quantile_disc(lcp, 0.75) AS lcp, quantile_disc(inp, 0.75) AS inp,
                quantile_disc(cls, 0.75) / {CLS_UNITS} AS cls
            FROM reported GROUP BY page)
        FROM top LEFT JOIN figures USING (page) ORDER BY pv DESC, page""",
)

PEOPLE = Question(
    "List of people",
    f"/stats/people?{YEAR}&limit=100",
    answers.people,
    """latest AS (
            SELECT person, bool_or("user" IS NOT NULL) AS is_user, min(ms) AS first_at, max(ms) AS last_at,
                coalesce(sum(value), 0) AS value
            FROM people_hits GROUP BY person ORDER BY last_at DESC LIMIT 100)
        SELECT printf('%016x', person) AS pseudonym, is_user, first_at, last_at,
            arg_min(source, start) AS first_source, count(*) AS visits, value
        FROM latest JOIN visits USING (person) GROUP BY ALL ORDER BY last_at DESC""",
)

CUSTOMER = pseudonym_of(FIRST_CUSTOMER)
TIMELINE = Question(
    "One timeline",
    f"/stats/person?pseudonym={CUSTOMER:016x}&limit=1000",
    answers.timeline,
    f"""own AS (FROM visit_hits WHERE person = {CUSTOMER}::UBIGINT)
        SELECT ms AS "at", page, event, if(is_from_server, NULL, source) AS source,
            if(is_from_server, NULL, dense_rank() OVER (ORDER BY is_from_server, start)) AS visit
        FROM own ORDER BY ms""",
    scope=f'visitor IN (SELECT visitor FROM stored_hits WHERE "user" = {CUSTOMER}::UBIGINT)',
)

TEN_QUESTIONS = [
    revenue("first.source"),
    revenue("last.source"),
    RETURNING,
    EXPERIMENT,
    FUNNEL,
    RETENTION,
    JOURNEYS,
    VITALS,
    PEOPLE,
    TIMELINE,
]
ABOUT_THE_YEAR = [question for question in TEN_QUESTIONS if re.search(os.environ.get("QUESTIONS", ""), question.name)]


def about_the_last_day(by: str) -> Question:
    figures = "count(*) FILTER (event IS NULL) AS pv, count(DISTINCT person) AS uv"
    kept = f"ms >= {FIRST_MS + (DAYS - 1) * DAY_MS}"
    by_page = f"""kept AS (FROM people_hits WHERE {kept})
        SELECT coalesce(page::TEXT, '(none)') AS page, {figures} FROM kept GROUP BY 1 ORDER BY 1"""
    return Question(
        f"One day by {by}",
        f"/stats/query?date={LAST_DAY.date()}&by={by}&metrics=pv,uv&{ALL_GROUPS}",
        answers.groups,
        by_page if by == "page" else grouped(by, figures, kept),
    )


ABOUT_A_DAY = [about_the_last_day(by) for by in ("page", "first.source", "last.source", "returning")]
