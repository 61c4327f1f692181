//! Adds up a query's kept rows, in its groups.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::aggregation::{Inquiry, in_passes};
use super::distinct_set::{Returns, TOTAL_ONLY};
use super::group_index::{Sorted, Sorter};
use super::groups::Groups;
use super::metric::{Metric, Sums};
use super::query::Query;
use super::selection::Pick;
use super::timeline::Width;
use super::visitor_log;
use super::visitor_log::{Budget, Notes};
use crate::detail::{Column, Columns, DetailSnapshot, Partition, Scanner, Shard, Table};
use crate::error::Result;

pub async fn groups_of(query: Query, detail: &mut DetailSnapshot) -> Result<Groups> {
    let wants_visitors = query.measures(Metric::Uv) || query.measures(Metric::ConversionRate);
    let is_by_day = query.timeline.as_ref().is_some_and(|timeline| !timeline.width.spans_days());
    let noting = match detail.day_count() {
        _ if !wants_visitors => Noting::Nothing,
        0 | 1 => Noting::Nothing,
        _ if is_by_day || !query.is_grouped() => Noting::Total,
        _ => Noting::Groups,
    };
    let wants_visits = query.measured.iter().any(|metric| metric.is_of_visits());
    in_passes(detail, Scan { query, wants_visitors, wants_visits, noting }).await
}

/// A partition has all of a visitor's rows of its day, so only figures that span days need notes.
#[derive(Clone, Copy, PartialEq)]
enum Noting {
    Nothing,
    Total,
    Groups,
}

struct Scan {
    query: Query,
    wants_visitors: bool,
    wants_visits: bool,
    noting: Noting,
}

struct Adder {
    scan: Arc<Scan>,
    groups: Groups,
    /// For each slot.
    latest: Vec<Source>,
    latest_of_total: Source,
    partitions: u32,
    /// Each has a slot.
    notes: Notes<u32>,
}

/// Whose some rows are. Those of one visit or visitor come one after another, so a group counts each
/// of them once by comparing with its latest.
#[derive(Clone, Copy, Default)]
struct Source {
    /// Counted from 1.
    partition: u32,
    visit: u32,
    visitor: u64,
}

impl Inquiry for Scan {
    type Scanner = Adder;
    type Found = Groups;

    fn columns(&self) -> Columns {
        let query = &self.query;
        let is_hourly = query.timeline.as_ref().is_some_and(|timeline| timeline.width == Width::Hour);
        query
            .criteria
            .columns()
            .with(query.by.iter().flat_map(|facet| facet.columns()))
            .with_properties(query.by.iter().filter_map(|facet| facet.properties(Arc::new(|_| true))))
            .with(self.wants_visitors.then_some(Column::Visitors))
            .with((is_hourly || query.measures(Metric::VisitDuration)).then_some(Column::Times))
            .with(query.measures(Metric::Value).then_some(Column::Amounts))
    }

    fn scanner(self: Arc<Self>, budget: Budget) -> Adder {
        let notes = Notes::new(budget);
        Adder {
            scan: self,
            groups: Groups::default(),
            latest: Vec::new(),
            latest_of_total: Source::default(),
            partitions: 0,
            notes,
        }
    }

    fn gather(&self, found: &mut Groups, adders: Vec<Adder>, cell: Shard, threads: usize) -> Result<()> {
        let visitors_before = found.total.visitors;
        let mut runs = Vec::new();
        for mut adder in adders {
            let slots = found.absorb(&adder.groups, self.query.by.len())?;
            if self.noting == Noting::Groups {
                for slot in adder.notes.runs.iter_mut().flat_map(|run| &mut run.facts) {
                    *slot = slots[*slot as usize];
                }
            }
            runs.append(&mut adder.notes.runs);
        }
        if self.noting == Noting::Nothing {
            return Ok(());
        }
        // So far a visitor has been counted once for each day.
        found.total.visitors = visitors_before;
        for returns in visitor_log::by_slice(runs, cell, threads, Returns::add) {
            found.total.visitors += returns.visitors;
            for (sums, repeats) in found.sums.iter_mut().zip(returns.repeats) {
                sums.visitors -= repeats;
            }
        }
        Ok(())
    }
}

impl Scanner for Adder {
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>> {
        let scan = self.scan.clone();
        let sorter = Sorter::new(&scan.query, partition);
        let picks = scan.query.criteria.select(partition).picks(partition.table, sorter.goes_row_by_row());
        self.partitions += 1;
        for picks in picks.chunks(sorter.picks_at_once()) {
            let sorted = scan.query.is_grouped().then(|| sorter.sort(picks, &mut self.groups)).transpose()?;
            self.add(partition.table, picks, sorted);
            if self.notes.end_run(partition.date).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Adder {
    fn add(&mut self, table: &Table, picks: &[Pick], sorted: Option<Sorted>) {
        let scan = &*self.scan;
        self.latest.resize(self.groups.sums.len(), Source::default());
        let (mut total, mut latest_of_total) = (self.groups.total, self.latest_of_total);
        for (position, &pick) in picks.iter().enumerate() {
            let addend = Addend::of(table, self.partitions, pick, scan.wants_visits);
            let is_new_visitor = addend.add_to(&mut total, &mut latest_of_total);
            if scan.noting == Noting::Total {
                self.notes.push_if(is_new_visitor, addend.source.visitor, TOTAL_ONLY);
            }
            let Some(sorted) = &sorted else { continue };
            for &slot in sorted.slots(position) {
                let (sums, latest) = (&mut self.groups.sums[slot as usize], &mut self.latest[slot as usize]);
                let is_new_visitor = addend.add_to(sums, latest);
                if scan.noting == Noting::Groups {
                    self.notes.push_if(is_new_visitor, addend.source.visitor, slot);
                }
            }
        }
        (self.groups.total, self.latest_of_total) = (total, latest_of_total);
    }
}

/// What one pick adds to each group that it is in.
struct Addend {
    source: Source,
    page_views: u64,
    events: u64,
    amount: Option<i128>,
    whole_visit: Option<WholeVisit>,
}

struct WholeVisit {
    is_bounce: bool,
    millis: u64,
    page_views: u64,
}

impl Addend {
    #[inline(always)]
    fn of(table: &Table, partition: u32, pick: Pick, wants_visit: bool) -> Self {
        let (visit, page_views) = (pick.visit(), table.page_views_among(pick.rows()));
        Self {
            source: Source { partition, visit: visit as u32, visitor: table.visitors.get(visit).copied().unwrap_or(0) },
            page_views: page_views as u64,
            events: (pick.rows().len() - page_views) as u64,
            amount: table.sum_of_amounts(pick.rows()),
            whole_visit: wants_visit.then(|| WholeVisit::of(table, visit)),
        }
    }

    /// Tells whether the visitor is new to the group that day. No branch depends on that, as none could be predicted.
    #[inline(always)]
    fn add_to(&self, sums: &mut Sums, latest: &mut Source) -> bool {
        let is_new_partition = latest.partition != self.source.partition;
        let is_new_visitor = is_new_partition | (latest.visitor != self.source.visitor);
        sums.page_views += self.page_views;
        sums.events += self.events;
        sums.visitors += u64::from(is_new_visitor);
        if let Some(amount) = self.amount {
            sums.amount += amount;
        }
        if let Some(whole) = &self.whole_visit {
            let visits = u64::from(is_new_partition | (latest.visit != self.source.visit));
            sums.visits += visits;
            sums.bounces += visits * u64::from(whole.is_bounce);
            sums.visit_millis += visits * whole.millis;
            sums.visit_views += visits * whole.page_views;
        }
        *latest = self.source;
        is_new_visitor
    }
}

impl WholeVisit {
    #[inline(always)]
    fn of(table: &Table, visit: usize) -> Self {
        let rows = table.rows_of(visit);
        let page_views = table.page_views_among(rows.clone()) as u64;
        let millis =
            if table.has_times() { table.time(visit, rows.end - 1) - table.time(visit, rows.start) } else { 0 };
        Self { is_bounce: (rows.len() == 1) & (page_views == 1), millis: millis.into(), page_views }
    }
}
