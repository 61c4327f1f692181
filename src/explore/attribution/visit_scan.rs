//! Scans some dates for people's visits.

use std::convert::identity;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use chrono::NaiveDate;
use parking_lot::Mutex;

use super::history::{PastVisit, VisitValues, visit_order};
use crate::detail::{Column, Columns, DetailSnapshot, Joins, Partition, Scan, Table};
use crate::error::Result;
use crate::explore::combinations::Combinations;
use crate::explore::criteria::Criteria;
use crate::explore::dimension::QueryDimension;
use crate::explore::mask::intersect;
use crate::explore::pass::{Overflow, Pass};
use crate::explore::person_log::PersonLog;
use crate::explore::person_map::PersonMap;
use crate::explore::sources::TrafficChannel;
use crate::explore::table_columns::{channels, column_of};
use crate::simd::positions;

pub struct VisitScan {
    /// Its range and filters are not applied.
    pub criteria: Criteria,
    pub dimensions: Vec<QueryDimension>,
    /// Whether to find out which visits are `Direct`.
    pub credits: bool,
    /// `None` for all people.
    pub people: Option<PersonMap<()>>,
    /// Runs that begin at this Unix millisecond or later are left out.
    pub before: i64,
    pub values: Mutex<VisitValues>,
}

/// A segment of a visit.
struct Found {
    person: u64,
    run: usize,
    first_row: usize,
}

impl VisitScan {
    /// Logs the visits that begin on these dates, for each of their people.
    pub async fn run(
        self: &Arc<Self>,
        detail: &mut DetailSnapshot,
        dates: RangeInclusive<NaiveDate>,
        pass: &Pass,
    ) -> Result<Result<Vec<PersonLog<PastVisit>>, Overflow>> {
        let dimensions = self.dimensions.iter().chain(self.credits.then_some(&QueryDimension::Channel));
        let columns = Columns::default().with([Column::Times]).with(dimensions.flat_map(QueryDimension::columns));
        let scan = Scan { dates, with_night_before: false, joins: Joins::People, people: pass.people, columns };
        let logs = (0..pass.threads).map(|_| PersonLog::new(pass)).collect();
        let (own, budget) = (self.clone(), pass.clone());
        let outcome = detail.scan(&scan, logs, move |log, partition| Ok(own.add(log, &partition, &budget))).await?;
        Ok(pass.states_of(outcome))
    }

    fn add(&self, log: &mut PersonLog<PastVisit>, partition: &Partition, pass: &Pass) -> ControlFlow<()> {
        let (table, origin) = (partition.table, Table::origin(partition.date));
        let visit_of = |segment: usize| {
            let (person, run) = (partition.segments.person(segment), partition.segments.run(segment));
            if self.people.as_ref().is_some_and(|people| !people.has(person)) {
                return None;
            }
            let is_in_time = origin + i64::from(table.time(run, table.rows_of(run).start)) < self.before;
            table.visit(run).filter(|_| is_in_time).map(|(first_row, _)| Found { person, run, first_row })
        };
        let mut is_wanted = partition.is_own.clone();
        if let Some(people) = &self.people {
            intersect(&mut is_wanted, &people.may_have(&partition.segments.people, identity));
        }
        let found: Vec<Found> = positions(&is_wanted).into_iter().filter_map(|own| visit_of(own as usize)).collect();
        if found.is_empty() {
            return ControlFlow::Continue(());
        }
        let (values, new_bytes) = self.values_of(table, &found);
        let channels = if self.credits { channels(table, &self.criteria) } else { Vec::new() };
        for (Found { person, run, first_row }, values) in found.into_iter().zip(values) {
            let direct_streak = u32::from(channels.get(run) == Some(&TrafficChannel::Direct));
            log.push(person, PastVisit { order: visit_order(table, origin, run, first_row), values, direct_streak });
        }
        pass.spend(new_bytes)?;
        log.check_budget()
    }

    /// The id of each visit's values, and the bytes that the new ones take.
    fn values_of(&self, table: &Table, visits: &[Found]) -> (Vec<u32>, usize) {
        let columns = Vec::from_iter(self.dimensions.iter().map(|of| column_of(of, table, &self.criteria)));
        let mut combinations = Combinations { of_items: vec![0; visits.len()], count: 1 };
        for column in &columns {
            combinations.add_codes(column.code_count(), visits.iter().map(|visit| column.code(visit.run)));
        }
        let (mut ids, examples) = (vec![0; combinations.count], combinations.examples());
        let mut values = self.values.lock();
        let bytes_before = values.bytes();
        for (combination, example) in examples {
            let run = visits[example].run;
            ids[combination] = values.id_of(columns.iter().map(|column| column.name(column.code(run), 0)));
        }
        let new_bytes = values.bytes() - bytes_before;
        drop(values);
        (combinations.of_items.iter().map(|combination| ids[*combination]).collect(), new_bytes)
    }
}
