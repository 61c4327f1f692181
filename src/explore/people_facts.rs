//! The scans that come before a question's own, to find out about its people: their history, then `who.`, and then
//! `who.funnel`.

use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::attempt::{Attempt, StageRow, attempts, log_stage_rows};
use super::attribution::{Needs, gather_history};
use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::dimension_column::DimensionColumn;
use super::filter::Filter;
use super::names::Names;
use super::pass::{Overflow, Pass};
use super::person_log::{LogEntry, PersonLog, by_bucket};
use super::person_map::PersonMap;
use super::range_scan::RangeScan;
use super::selection::Selection;
use super::view::{PeopleFacts, View};
use super::who::{Condition, Fact, FunnelPeople, Who};
use crate::catalog::sites::Goal;
use crate::detail::{Column, DetailSnapshot, Joins};
use crate::error::Result;
use crate::normalize::NONE;

/// `by` are the dimensions that the question reads beside those of its filters.
pub async fn gather_facts(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    by: &[QueryDimension],
    pass: &mut Pass,
) -> Result<Result<PeopleFacts, Overflow>> {
    let dimensions = criteria.filters.iter().map(|filter| &filter.dimension).chain(by);
    let needs = Needs::of(dimensions, detail.has_passive_rows(criteria.dates()));
    let who = WhoScan::of(criteria, by);
    let mut facts = PeopleFacts::default();
    if !needs.is_empty() {
        let only_outside = !needs.of_every_row() && who.is_none() && !criteria.filters.iter().any(Filter::keeps_people);
        let people = match people_with_rows(detail, criteria, only_outside, pass).await? {
            Ok(people) => people,
            Err(overflow) => return Ok(Err(overflow)),
        };
        // Where all people are wanted, it pays to find the few who need more than their first visit.
        let mut credited = None;
        if people.is_none() && needs.outside && !needs.last {
            match people_with_rows(detail, criteria, true, pass).await? {
                Ok(people) => credited = people,
                Err(overflow) => return Ok(Err(overflow)),
            }
        }
        match gather_history(detail, criteria, needs, people, credited, pass).await? {
            Ok(history) => facts.history = Some(history.into()),
            Err(overflow) => return Ok(Err(overflow)),
        }
    }
    if let Some(who) = who {
        match who.run(detail, criteria, facts.clone(), pass).await? {
            Ok(who) => facts.who = Some(who.into()),
            Err(overflow) => return Ok(Err(overflow)),
        }
    }
    let mut funnels = Vec::new();
    for (filter, of_values) in
        criteria.filters.iter().filter_map(|filter| Some((filter, filter.funnels()?))).collect::<Vec<_>>()
    {
        let mut people = Vec::new();
        for stages in of_values {
            match people_through(detail, criteria, stages, facts.clone(), pass).await? {
                Ok(through) => people.push(through),
                Err(overflow) => return Ok(Err(overflow)),
            }
        }
        funnels.push(FunnelPeople { people, is_negated: filter.is_negated });
    }
    Ok(Ok(PeopleFacts { funnels: funnels.into(), ..facts }))
}

/// The people who get through these stages, under the question's filters of visits and people, as in `/stats/funnel`.
async fn people_through(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    stages: &[Goal],
    facts: PeopleFacts,
    pass: &mut Pass,
) -> Result<Result<PersonMap<()>, Overflow>> {
    let (criteria, stage_count, stages) =
        (criteria.keeping(|filter| !filter.filters_rows()), stages.len(), stages.to_vec());
    let columns = criteria.columns().with(QueryDimension::Goal(Vec::new()).columns()).with([Column::Times]);
    let add = move |log: &mut PersonLog<StageRow>, view: &View| {
        log_stage_rows(log, view, &stages, |_, _| 0);
        Ok(log.check_budget())
    };
    let scan = RangeScan { criteria, facts, joins: Joins::People, columns };
    let logs = match scan.run(detail, pass, || PersonLog::new(pass), add).await? {
        Ok(logs) => logs,
        Err(overflow) => return Ok(Err(overflow)),
    };
    let threads = pass.threads;
    let keep = move |people: &mut Vec<u64>, entries: &[LogEntry<StageRow>]| {
        let add = |person: u64, attempt: &Attempt| people.extend((attempt.reached == stage_count).then_some(person));
        attempts(entries, stage_count, i64::MAX, add);
    };
    let people =
        detail.run_blocking(move || Ok(PersonMap::of_sorted(by_bucket(logs, threads, keep)?.concat()))).await?;
    pass.keep(people.bytes());
    Ok(Ok(people))
}

/// The people whose rows the question may keep, and with `only_outside` whose kept rows are outside any visit. `None`
/// if that is likely to be most of the site's people.
async fn people_with_rows(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    only_outside: bool,
    pass: &mut Pass,
) -> Result<Result<Option<PersonMap<()>>, Overflow>> {
    let criteria = criteria.keeping(|filter| filter.dimension.is_per_row() && !filter.keeps_people());
    if criteria.filters.is_empty() && !only_outside {
        let until_now = detail.first_kept()..=*criteria.dates().end();
        detail.list(&until_now).await?;
        if 2 * detail.size_in_rows(criteria.dates()) > detail.size_in_rows(until_now) {
            return Ok(Ok(None));
        }
    }
    let add = move |log: &mut PersonLog<()>, view: &View| {
        let (table, segments) = (view.table, &view.partition.segments);
        if only_outside && !table.has_passive_rows() {
            return Ok(ControlFlow::Continue(()));
        }
        let mut selection = Selection::of(view);
        if only_outside {
            selection.keep_segments(&segments.spread(table.runs_outside_visits().into()));
        }
        selection.people().into_iter().for_each(|person| log.push(person, ()));
        Ok(log.check_budget())
    };
    let scan = RangeScan { columns: criteria.columns(), criteria, facts: PeopleFacts::default(), joins: Joins::People };
    let logs = match scan.run(detail, pass, || PersonLog::new(pass), add).await? {
        Ok(logs) => logs,
        Err(overflow) => return Ok(Err(overflow)),
    };
    let people = PersonMap::of(detail, logs, pass, |_, _| {}).await?;
    Ok(people.inspect(|people| pass.keep(people.bytes())).map(Some))
}

struct WhoScan {
    conditions: Vec<Condition>,
    dimensions: Vec<QueryDimension>,
    names: Mutex<Names>,
}

impl WhoScan {
    /// `None` if the question has no `who.`.
    fn of(criteria: &Criteria, by: &[QueryDimension]) -> Option<Self> {
        let conditions = Condition::all_of(&criteria.filters);
        let dimensions: Vec<QueryDimension> = by.iter().filter_map(QueryDimension::of_who).cloned().collect();
        (!conditions.is_empty() || !dimensions.is_empty()).then(|| Self {
            conditions,
            dimensions,
            names: Mutex::default(),
        })
    }

    async fn run(
        self,
        detail: &mut DetailSnapshot,
        criteria: &Criteria,
        facts: PeopleFacts,
        pass: &mut Pass,
    ) -> Result<Result<Who, Overflow>> {
        let (criteria, filters) = (criteria.keeping(|_| false), self.conditions.iter().flat_map(|of| &of.0));
        let columns = QueryDimension::with_columns_of(&self.dimensions, criteria.columns())
            .with(filters.clone().flat_map(|filter| filter.dimension.columns()))
            .with_properties(filters.filter_map(Filter::properties));
        let (own, scan) = (Arc::new(self), RangeScan { criteria, facts, joins: Joins::People, columns });
        let (shared, budget) = (own.clone(), pass.clone());
        let add = move |log: &mut PersonLog<Fact>, view: &View| Ok(shared.add(log, view, &budget));
        let logs = match scan.run(detail, pass, || PersonLog::new(pass), add).await? {
            Ok(logs) => logs,
            Err(overflow) => return Ok(Err(overflow)),
        };
        let names = std::mem::take(&mut *own.names.lock());
        Ok(PersonMap::of(detail, logs, pass, |_, _| {}).await?.map(|facts| {
            pass.keep(facts.bytes() + names.bytes());
            Who { conditions: own.conditions.clone(), dimensions: own.dimensions.clone(), facts, names }
        }))
    }

    fn add<'a>(&'a self, log: &mut PersonLog<Fact>, view: &'a View<'a>, pass: &Pass) -> ControlFlow<()> {
        let (in_range, memo) = (Selection::of(view), &view.criteria.memo);
        let has_value = |column: &DimensionColumn| column.codes_where(memo, "has a value", |name| name != NONE);
        for (position, condition) in self.conditions.iter().enumerate() {
            let mut meeting = in_range.clone();
            for filter in &condition.0 {
                let has_match = |column: &DimensionColumn| {
                    filter
                        .matching_codes(column, memo)
                        .into_iter()
                        .zip(has_value(column))
                        .map(|(a, b)| a && b)
                        .collect()
                };
                meeting.keep_codes(&filter.dimension, has_match);
            }
            meeting.people().into_iter().for_each(|person| log.push(person, Fact::meets(position)));
            if condition.matches_none() {
                let mut with_value = in_range.clone();
                with_value.keep_codes(&condition.0[0].dimension, has_value);
                with_value.people().into_iter().for_each(|person| log.push(person, Fact::has_any_value(position)));
            }
        }
        for (position, dimension) in self.dimensions.iter().enumerate() {
            let mut with_value = in_range.clone();
            with_value.keep_codes(dimension, has_value);
            self.add_values(log, view, &with_value, position, pass)?;
        }
        log.check_budget()
    }

    fn add_values<'a>(
        &'a self,
        log: &mut PersonLog<Fact>,
        view: &View<'a>,
        selection: &Selection,
        position: usize,
        pass: &Pass,
    ) -> ControlFlow<()> {
        let (column, is_per_row) = (view.column(&self.dimensions[position]), self.dimensions[position].is_per_row());
        // For each code, the last person who had it, and the ids of its names.
        let mut codes: HashMap<u32, (u64, Vec<u32>)> = HashMap::default();
        let mut new_bytes = 0;
        for span in selection.spans(is_per_row) {
            let person = view.partition.segments.person(span.segment());
            let code = column.code(if is_per_row { span.rows().start } else { span.segment() });
            let (latest, ids) = codes.entry(code).or_insert_with(|| {
                let mut names = self.names.lock();
                let bytes_before = names.bytes();
                let ids = column.names_of(code).map(|name| names.id_of(name)).collect();
                new_bytes += names.bytes() - bytes_before;
                (!person, ids)
            });
            if std::mem::replace(latest, person) != person {
                ids.iter().for_each(|id| log.push(person, Fact::has_value(position, *id)));
            }
        }
        pass.spend(new_bytes)
    }
}
