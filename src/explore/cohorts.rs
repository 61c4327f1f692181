//! The route `/stats/retention`: how many of the people who began in each period came back in each later one.

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::aggregation::{Aggregation, aggregate};
use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::filter::Filter;
use super::filter_parameters::{RowFilters, VisitFilters};
use super::goal_matches::goals_by_row;
use super::numbering::Numbering;
use super::pass::Pass;
use super::person_log::{LogEntry, PersonLog, by_bucket};
use super::precision::detail_of;
use super::request::private_site;
use super::selection::{RowSpan, Selection};
use super::timeline::{Interval, Timeline};
use super::view::View;
use crate::catalog::sites::{Goal, Site};
use crate::detail::{Columns, Joins, VisitorGrouping};
use crate::error::{Code, Error, Result};
use crate::http::csv::Format;
use crate::http::{Call, Form, FormatParameter, RangeParameters, Routes, SiteParameter};
use crate::simd::mapped;
use crate::time::{Period, Step, format_time};
use crate::traffic::Heading;

/// The answer grows with the square of this.
const MAX_STEPS: usize = 1000;
/// What a row can be, as bits.
const STARTS: u8 = 1;
const RETURNS: u8 = 2;
const ROLE_BITS: u32 = 2;
const WORD: usize = u64::BITS as usize;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(retention))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RetentionParameters<'a> {
    /// `day`, `week` (from Monday; the default) or `month`. The range may have up to 1,000.
    step: Option<&'a str>,
    /// What puts a person in a cohort: `page:PATTERN`, `event:NAME` or `goal:NAME`. By default any row.
    start: Option<&'a str>,
    /// What counts as coming back, written like `start`. By default any row.
    #[serde(rename = "return")]
    comeback: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct RetentionAnswer {
    #[serde(flatten)]
    heading: Heading,
    /// One for each step of the range, oldest first.
    cohorts: Vec<Cohort>,
}

#[derive(Serialize, ToSchema)]
struct Cohort {
    /// When its step starts.
    start: String,
    /// Those whose first `start` row of the range is in this step.
    people: u64,
    /// How many of them have a `return` row in this step, in the next, and so on up to the range's end.
    returned: Vec<u64>,
}

struct Retention {
    criteria: Criteria,
    timeline: Timeline,
    /// For `start` and for `return`. Without a stage, any row will do.
    stages: [Option<Goal>; 2],
}

/// For each cohort, its people, and then those who returned after each number of steps. Empty until someone is added.
#[derive(Default)]
struct Grid(Vec<Vec<u64>>);

/// How many people come back, by when they began
///
/// A person is in the cohort of their first `start` row in the range. Both `start` and `return` rows must pass the
/// filters, which are those of `/stats/query`. For people who are new to the site, start with an event such as a
/// sign-up.
///
/// The CSV has a line for each cohort, and a column for each number of steps. The limits of `/stats/query` apply.
#[utoipa::path(get, path = "/stats/retention", tag = "Stats", security(("key" = ["read"])),
    params(SiteParameter, RangeParameters, RetentionParameters, FormatParameter, RowFilters, VisitFilters),
    responses((status = 200, description = "The cohorts", content((RetentionAnswer = "application/json"), (String = "text/csv")))))]
async fn retention(call: Call) -> Result<Response> {
    let form = call.query();
    let (site, format) = (private_site(&call, &form).await?, Format::of(&form)?);
    let retention = Retention::read(&form, &site, call.app.clock.seconds())?;
    let starts = retention.timeline.starts.clone();
    let mut detail = detail_of(&call, &site, retention.criteria.range, VisitorGrouping::ByName).await?;
    let mut grid = aggregate(&mut detail, retention).await?;
    let answer = move || {
        let cohort = |(start, counts): (&i64, &mut Vec<u64>)| Cohort {
            start: format_time(*start, site.zone()),
            people: counts[0],
            returned: counts.split_off(1),
        };
        let cohorts = starts.iter().zip(grid.cohorts(starts.len())).map(cohort).collect();
        let answer = RetentionAnswer { heading: Heading::exact(&site), cohorts };
        let columns: Vec<String> = (0..starts.len()).map(|steps| format!("returned_{steps}")).collect();
        let lines = answer.cohorts.iter().map(|Cohort { start, people, returned }| {
            let cells = returned.iter().map(u64::to_string).chain(std::iter::repeat(String::new()));
            [start.clone(), people.to_string()].into_iter().chain(cells.take(starts.len()))
        });
        format.answer(
            &answer,
            "retention",
            ["start", "people"].into_iter().chain(columns.iter().map(String::as_str)),
            lines,
        )
    };
    detail.run_blocking(answer).await
}

impl Retention {
    fn read(form: &Form, site: &Arc<Site>, now: i64) -> Result<Self> {
        let (RetentionParameters { step, start, comeback }, range) = (form.read()?, RangeParameters::of(form)?);
        let (zone, filters) = (site.zone(), Filter::read_rest(form, &site.settings)?);
        let period = step.map_or(Some(Period::Week), Period::named);
        let period = period.ok_or_else(|| Error::field("step", "must be day, week or month"))?;
        let timeline = Timeline::new(Interval::Days(period), range.resolve(Step::Day, zone, now)?, zone)?;
        if timeline.starts.len() > MAX_STEPS {
            return Err(Code::RangeTooLong.because(format!(
                "`from` to `to` makes more than {MAX_STEPS} cohorts: ask for a shorter range or a coarser step"
            )));
        }
        let stage =
            |field, text: Option<&str>| text.map(|text| Goal::of_stage(field, text, &site.settings.goals)).transpose();
        let criteria = Criteria::new(site, now, range.resolve_exactly(zone, now)?, filters);
        Ok(Self { criteria, timeline, stages: [stage("start", start)?, stage("return", comeback)?] })
    }

    /// The roles that every row has, and the further ones of each row. The list is empty if there are no stages.
    fn roles(&self, view: &View) -> (u8, Vec<u8>) {
        let goals: Vec<Goal> = self.stages.iter().flatten().cloned().collect();
        let matched = || goals_by_row::<u8>(view.table, &goals, &self.criteria.memo);
        // The bits of the goals are those of the roles, unless only `return` has a stage.
        match &self.stages {
            [None, None] => (STARTS | RETURNS, Vec::new()),
            [Some(_), None] => (RETURNS, matched()),
            [None, Some(_)] => (STARTS, mapped(&matched(), |goal| goal * RETURNS)),
            [Some(_), Some(_)] => (0, matched()),
        }
    }
}

impl Aggregation for Retention {
    /// Each value is a step, and then the roles that the person's rows have in it.
    type State = PersonLog<u16>;
    type Output = Grid;

    fn criteria(&self) -> &Criteria {
        &self.criteria
    }

    fn dimensions(&self) -> &[QueryDimension] {
        &[]
    }

    fn joins(&self) -> Joins {
        Joins::People
    }

    fn with_columns(&self, columns: Columns) -> Columns {
        let has_stage = self.stages.iter().any(Option::is_some);
        columns.with(QueryDimension::Goal(Vec::new()).columns().into_iter().filter(|_| has_stage))
    }

    fn state(&self, pass: &Pass) -> Self::State {
        PersonLog::new(pass)
    }

    fn scan(&self, log: &mut Self::State, view: &View) -> Result<ControlFlow<()>> {
        let (partition, (of_all, by_row)) = (&view.partition, self.roles(view));
        let (step_of_date, spans) =
            (self.timeline.points_of(partition.date, 1).start, Selection::of(view).spans(partition.is_overnight));
        let step_of = |span: RowSpan| {
            let millis = view.millis(partition.segments.run(span.segment()), span.rows().start);
            self.timeline.starts.partition_point(|start| start * 1000 <= millis).saturating_sub(1)
        };
        let (people, mut previous) = (&partition.segments.people[..], (0, 0));
        log.push_where(spans.len(), |position| {
            let span = spans[position];
            let roles = by_row.get(span.rows()).into_iter().flatten().fold(of_all, |roles, own| roles | own);
            let step = if partition.is_overnight { step_of(span) } else { step_of_date };
            let (person, value) = (people[span.segment()], (step as u16) << ROLE_BITS | u16::from(roles));
            let before = std::mem::replace(&mut previous, (person, value));
            ((roles != 0) & ((before.0 != person) | (before.1 != value)), person, value)
        });
        Ok(log.check_budget())
    }

    fn merge(&self, output: &mut Grid, logs: Vec<Self::State>, pass: &Pass) -> Result<()> {
        let steps = self.timeline.starts.len();
        let words = steps.div_ceil(WORD);
        let add = |(grid, numbering): &mut (Grid, Numbering), entries: &[LogEntry<u16>]| {
            // For each person, the first step with a start, and a bit for each step with a return.
            let (mut cohorts, mut returns) = (vec![u16::MAX; entries.len()], vec![0u64; entries.len() * words]);
            let mark = |entry: LogEntry<u16>, person: usize, _| {
                let (step, has) = (entry.value >> ROLE_BITS, |role: u8| entry.value & u16::from(role) != 0);
                cohorts[person] = cohorts[person].min(if has(STARTS) { step } else { u16::MAX });
                returns[person * words + usize::from(step) / WORD] |=
                    u64::from(has(RETURNS)) << (usize::from(step) % WORD);
            };
            let count = numbering.number(entries, |entry| entry.person, mark);
            let counts = grid.cohorts(steps);
            for (cohort, returns) in
                cohorts[..count].iter().map(|cohort| usize::from(*cohort)).zip(returns.chunks(words))
            {
                counts.get_mut(cohort).into_iter().for_each(|counts| add_person(counts, cohort, returns));
            }
        };
        for (grid, _) in by_bucket(logs, pass.threads, add)? {
            output.cohorts(steps).iter_mut().flatten().zip(grid.0.iter().flatten()).for_each(|(all, own)| *all += own);
        }
        Ok(())
    }
}

impl Grid {
    fn cohorts(&mut self, steps: usize) -> &mut [Vec<u64>] {
        if self.0.is_empty() {
            self.0 = (0..steps).map(|cohort| vec![0; 1 + steps - cohort]).collect();
        }
        &mut self.0
    }
}

/// Adds someone to the counts of their cohort. `returns` has a bit for each step in which they came.
fn add_person(counts: &mut [u64], cohort: usize, returns: &[u64]) {
    counts[0] += 1;
    for (position, mut bits) in returns.iter().copied().enumerate() {
        while bits != 0 {
            if let Some(later) = (position * WORD + bits.trailing_zeros() as usize).checked_sub(cohort) {
                counts[1 + later] += 1;
            }
            bits &= bits - 1;
        }
    }
}
