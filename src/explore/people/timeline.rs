//! Finds where one person's rows are, and in which order. It reads only the columns that say whose a row is, so that
//! the rest are read for just one page of rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::NaiveDate;
use parking_lot::Mutex;

use crate::detail::{Column, Columns, DetailSnapshot, Focus, Joins, Partition, Scan, Shard, Table};
use crate::error::{Code, Error, Result};
use crate::explore::attribution::visit_order;
use crate::explore::criteria::Criteria;
use crate::explore::paging::prune;
use crate::explore::pass::Pass;
use crate::explore::people_facts::gather_facts;
use crate::explore::selection::Selection;
use crate::explore::view::View;

const MAX_VISITS: usize = 2_000_000;

/// Tells a row from all of the site's others, and sorts by time and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    millis: i64,
    device: u64,
    /// The [order](visit_order) of its run.
    run: u64,
    /// Within the run.
    position: u32,
    /// Of its partition.
    pub date: NaiveDate,
}

/// Tells a visit from all of the site's others, and sorts by its start.
pub type VisitKey = (u64, u64);

#[derive(Default)]
pub struct Outline {
    /// The first rows, in order.
    pub rows: Vec<RowKey>,
    /// All visits that have a kept row, in order.
    pub visits: Vec<VisitKey>,
}

impl RowKey {
    /// The keys of a run's rows.
    pub fn in_run<'a>(partition: &Partition<'a>, run: usize) -> impl Fn(usize) -> Self + use<'a> {
        let (table, date, origin) = (partition.table, partition.date, Table::origin(partition.date));
        let first_row = table.rows_of(run).start;
        let (device, order) = (table.devices[run], visit_order(table, origin, run, first_row));
        move |row| Self {
            millis: origin + i64::from(table.time(run, row)),
            device,
            run: order,
            position: (row - first_row) as u32,
            date,
        }
    }
}

/// `None` if the run is no visit.
pub fn visit_key(partition: &Partition, run: usize) -> Option<VisitKey> {
    let (table, (first_row, _)) = (partition.table, partition.table.visit(run)?);
    Some((visit_order(table, Table::origin(partition.date), run, first_row), table.devices[run]))
}

pub fn scan_of(criteria: &Criteria, columns: Columns) -> Scan {
    let columns = columns.with([Column::Times]);
    Scan { dates: criteria.dates(), with_night_before: true, joins: Joins::People, people: Shard::ALL, columns }
}

/// The people whose rows are on these devices, or who have these pseudonyms themselves.
pub async fn people_behind(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    pseudonyms: &[u64],
) -> Result<BTreeSet<u64>> {
    let (scan, focus) = (scan_of(criteria, Columns::default()), Focus { pseudonyms: pseudonyms.into(), dates: None });
    let wanted = focus.pseudonyms.clone();
    let add = move |people: &mut BTreeSet<u64>, Partition { table, segments, is_own, .. }: Partition| {
        for segment in (0..segments.count()).filter(|segment| is_own[*segment]) {
            let person = segments.person(segment);
            if wanted.contains(&person) || wanted.contains(&table.devices[segments.run(segment)]) {
                people.insert(person);
            }
        }
        Ok(())
    };
    let found = detail.scan_focused(&scan, &focus, vec![BTreeSet::new(); detail.threads], add).await?;
    Ok(found.into_iter().flatten().collect())
}

impl Outline {
    /// Of the kept rows of these people, with the first `count` rows.
    pub async fn of(detail: &mut DetailSnapshot, criteria: &Criteria, people: &[u64], count: usize) -> Result<Self> {
        let outline = Arc::<Mutex<Self>>::default();
        for &person in people {
            // What filters need to know about people is gathered for as few as can be.
            let mut pass = Pass::new(Shard::around(person, person), detail);
            let facts = gather_facts(detail, criteria, &[], &mut pass).await?.map_err(|_| too_large())?;
            let (scan, focus) =
                (scan_of(criteria, criteria.columns()), Focus { pseudonyms: [person].into(), dates: None });
            let (criteria, outline) = (criteria.clone(), outline.clone());
            let add = move |(): &mut (), mut partition: Partition| {
                partition.keep_person(person);
                outline.lock().add(&View::new(partition, &criteria, &facts), count)
            };
            detail.scan_focused(&scan, &focus, vec![(); pass.threads], add).await?;
        }
        let mut outline = std::mem::take(&mut *outline.lock());
        let sorted = move || {
            outline.rows.sort_unstable();
            outline.visits.sort_unstable();
            outline.visits.dedup();
            Ok(outline)
        };
        detail.run_blocking(sorted).await
    }

    fn add(&mut self, view: &View, count: usize) -> Result<()> {
        for span in Selection::of(view).spans(false) {
            let run = view.partition.segments.run(span.segment());
            let visit = visit_key(&view.partition, run);
            self.visits.extend(visit.filter(|visit| self.visits.last() != Some(visit)));
            self.rows.extend(span.rows().take(count).map(RowKey::in_run(&view.partition, run)));
            prune(&mut self.rows, count, RowKey::cmp);
        }
        if self.visits.len() > MAX_VISITS { Err(too_large()) } else { Ok(()) }
    }
}

fn too_large() -> Error {
    Code::QueryTooLarge.because("this person has too many visits for one question: ask for a shorter range")
}
