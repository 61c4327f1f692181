//! The aggregation behind `/stats/query`: adds each row that the filters keep to the sums of its groups.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::aggregation::{Aggregation, aggregate};
use super::distinct_set::{DistinctSet, TOTAL_ONLY};
use super::group_index::{Assignment, GroupIndex};
use super::groups::Groups;
use super::metric::{Metric, Sums};
use super::query::Query;
use super::selection::RowSpan;
use super::timeline::Interval;
use super::visitor_log;
use super::visitor_log::{MemoryBudget, VisitorLog};
use crate::detail::{Column, Columns, DetailSnapshot, Partition, Scanner, Shard, Table};
use crate::error::Result;

pub async fn groups_of(query: Query, detail: &mut DetailSnapshot) -> Result<Groups> {
    let wants_visitors = query.measures(Metric::Uv) || query.measures(Metric::ConversionRate);
    let is_by_day = query.timeline.as_ref().is_some_and(|timeline| !timeline.interval.spans_days());
    let across_days = match detail.day_count() {
        _ if !wants_visitors => AcrossDays::Nothing,
        0 | 1 => AcrossDays::Nothing,
        _ if is_by_day || !query.is_grouped() => AcrossDays::Total,
        _ => AcrossDays::Groups,
    };
    let wants_visits = query.measured.iter().any(|metric| metric.is_of_visits());
    aggregate(detail, GroupBy { query, wants_visitors, wants_visits, across_days }).await
}

/// Which visitor counts span several days, and so need the visitor log to count each visitor once.
/// Within a day no log is needed, because one partition has all of a visitor's rows.
#[derive(Clone, Copy, PartialEq)]
enum AcrossDays {
    Nothing,
    Total,
    Groups,
}

struct GroupBy {
    query: Query,
    wants_visitors: bool,
    wants_visits: bool,
    across_days: AcrossDays,
}

/// One thread's sums.
struct GroupScanner {
    group_by: Arc<GroupBy>,
    groups: Groups,
    /// For each group, the visit and visitor that it counted last.
    latest: Vec<RowOwner>,
    latest_of_total: RowOwner,
    /// How many partitions this scanner has begun, which numbers the current one.
    partitions: u32,
    /// Each entry's value is a group id.
    log: VisitorLog<u32>,
}

/// Identifies the visit and visitor of a row, so that a group counts each once. Their rows are
/// adjacent, so a group only has to compare with the last row that it counted.
#[derive(Clone, Copy, Default)]
struct RowOwner {
    /// Starts at 1, so that the default matches no row.
    partition: u32,
    visit: u32,
    visitor: u64,
}

impl Aggregation for GroupBy {
    type Scanner = GroupScanner;
    type Output = Groups;

    fn columns(&self) -> Columns {
        let query = &self.query;
        let is_hourly = query.timeline.as_ref().is_some_and(|timeline| timeline.interval == Interval::Hour);
        query
            .criteria
            .columns()
            .with(query.by.iter().flat_map(|dimension| dimension.columns()))
            .with_properties(query.by.iter().filter_map(|dimension| dimension.properties(Arc::new(|_| true))))
            .with(self.wants_visitors.then_some(Column::Visitors))
            .with((is_hourly || query.measures(Metric::VisitDuration)).then_some(Column::Times))
            .with(query.measures(Metric::Value).then_some(Column::Amounts))
    }

    fn scanner(self: Arc<Self>, budget: MemoryBudget) -> GroupScanner {
        let log = VisitorLog::new(budget);
        GroupScanner {
            group_by: self,
            groups: Groups::default(),
            latest: Vec::new(),
            latest_of_total: RowOwner::default(),
            partitions: 0,
            log,
        }
    }

    fn merge(&self, output: &mut Groups, scanners: Vec<GroupScanner>, shard: Shard, threads: usize) -> Result<()> {
        let visitors_before = output.total.visitors;
        let mut runs = Vec::new();
        for mut scanner in scanners {
            let group_ids = output.absorb(&scanner.groups, self.query.by.len())?;
            if self.across_days == AcrossDays::Groups {
                for group_id in scanner.log.runs.iter_mut().flat_map(|run| &mut run.values) {
                    *group_id = group_ids[*group_id as usize];
                }
            }
            runs.append(&mut scanner.log.runs);
        }
        if self.across_days == AcrossDays::Nothing {
            return Ok(());
        }
        // The scanners counted a visitor once for each day. The log gives the distinct counts.
        output.total.visitors = visitors_before;
        for distinct in visitor_log::by_slice(runs, shard, threads, DistinctSet::add) {
            output.total.visitors += distinct.visitors;
            for (sums, repeats) in output.sums.iter_mut().zip(distinct.repeats) {
                sums.visitors -= repeats;
            }
        }
        Ok(())
    }
}

impl Scanner for GroupScanner {
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>> {
        let group_by = self.group_by.clone();
        let index = GroupIndex::new(&group_by.query, partition);
        let spans = group_by.query.criteria.select(partition).spans(partition.table, index.splits_visits());
        self.partitions += 1;
        for spans in spans.chunks(index.batch_size()) {
            let assignment = group_by.query.is_grouped().then(|| index.assign(spans, &mut self.groups)).transpose()?;
            self.add(partition.table, spans, assignment);
            if self.log.end_run(partition.date).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl GroupScanner {
    fn add(&mut self, table: &Table, spans: &[RowSpan], assignment: Option<Assignment>) {
        let group_by = &*self.group_by;
        self.latest.resize(self.groups.sums.len(), RowOwner::default());
        let (mut total, mut latest_of_total) = (self.groups.total, self.latest_of_total);
        for (position, &span) in spans.iter().enumerate() {
            let contribution = Contribution::of(table, self.partitions, span, group_by.wants_visits);
            let is_new_visitor = contribution.add_to(&mut total, &mut latest_of_total);
            if group_by.across_days == AcrossDays::Total {
                self.log.push_if(is_new_visitor, contribution.owner.visitor, TOTAL_ONLY);
            }
            let Some(assignment) = &assignment else { continue };
            for &group_id in assignment.group_ids(position) {
                let (sums, latest) = (&mut self.groups.sums[group_id as usize], &mut self.latest[group_id as usize]);
                let is_new_visitor = contribution.add_to(sums, latest);
                if group_by.across_days == AcrossDays::Groups {
                    self.log.push_if(is_new_visitor, contribution.owner.visitor, group_id);
                }
            }
        }
        (self.groups.total, self.latest_of_total) = (total, latest_of_total);
    }
}

/// What one span of rows adds to each of its groups.
struct Contribution {
    owner: RowOwner,
    page_views: u64,
    events: u64,
    amount: Option<i128>,
    whole_visit: Option<VisitSummary>,
}

struct VisitSummary {
    is_bounce: bool,
    millis: u64,
    page_views: u64,
}

impl Contribution {
    #[inline(always)]
    fn of(table: &Table, partition: u32, span: RowSpan, wants_visit: bool) -> Self {
        let (visit, page_views) = (span.visit(), table.page_views_among(span.rows()));
        Self {
            owner: RowOwner {
                partition,
                visit: visit as u32,
                visitor: table.visitors.get(visit).copied().unwrap_or(0),
            },
            page_views: page_views as u64,
            events: (span.rows().len() - page_views) as u64,
            amount: table.sum_of_amounts(span.rows()),
            whole_visit: wants_visit.then(|| VisitSummary::of(table, visit)),
        }
    }

    /// Adds to a group's sums, and returns whether the visitor is new to the group that day. Branch-free, because that
    /// condition is unpredictable.
    #[inline(always)]
    fn add_to(&self, sums: &mut Sums, latest: &mut RowOwner) -> bool {
        let is_new_partition = latest.partition != self.owner.partition;
        let is_new_visitor = is_new_partition | (latest.visitor != self.owner.visitor);
        sums.page_views += self.page_views;
        sums.events += self.events;
        sums.visitors += u64::from(is_new_visitor);
        if let Some(amount) = self.amount {
            sums.amount += amount;
        }
        if let Some(whole) = &self.whole_visit {
            let visits = u64::from(is_new_partition | (latest.visit != self.owner.visit));
            sums.visits += visits;
            sums.bounces += visits * u64::from(whole.is_bounce);
            sums.visit_millis += visits * whole.millis;
            sums.visit_views += visits * whole.page_views;
        }
        *latest = self.owner;
        is_new_visitor
    }
}

impl VisitSummary {
    #[inline(always)]
    fn of(table: &Table, visit: usize) -> Self {
        let rows = table.rows_of(visit);
        let page_views = table.page_views_among(rows.clone()) as u64;
        let millis =
            if table.has_times() { table.time(visit, rows.end - 1) - table.time(visit, rows.start) } else { 0 };
        Self { is_bounce: (rows.len() == 1) & (page_views == 1), millis: millis.into(), page_views }
    }
}
