//! The aggregation behind `/stats/query`: adds each row that the filters keep to the sums of its groups.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::aggregation::{Aggregation, aggregate};
use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::distinct_set::DistinctSet;
use super::group_index::{Assignment, GroupIndex};
use super::group_part::GroupPart;
use super::groups::Groups;
use super::memo::CodeIds;
use super::metric::{Metric, Sums};
use super::money::Converter;
use super::pass::Pass;
use super::person_log::{LogEntry, PersonLog, by_bucket};
use super::query::Query;
use super::selection::{RowSpan, Selection, within_spans};
use super::timeline::Interval;
use super::view::View;
use crate::detail::{Column, Columns, DetailSnapshot, Joins, Shard, Table};
use crate::error::Result;
use crate::record::{Dimension, Engagement};

/// The group id of a visit that counts only towards the total.
const TOTAL_ONLY: u32 = u32::MAX;
/// The latest person of a group that has had none.
const NOBODY: u64 = u64::MAX;

pub async fn groups_of(query: Query, part: GroupPart, detail: &mut DetailSnapshot) -> Result<Groups> {
    let wants = |is_wanted: fn(Metric) -> bool| query.measured.iter().copied().any(is_wanted);
    let group_by = GroupBy {
        wants_rows: wants(|metric| matches!(metric, Metric::Pv | Metric::Events)),
        wants_people: wants(|metric| matches!(metric, Metric::Uv | Metric::ConversionRate)),
        wants_visits: wants(Metric::is_of_visits),
        wants_amounts: wants(Metric::is_of_amounts),
        wants_engagement: wants(Metric::is_of_engagement),
        query,
        part,
    };
    Ok(Box::pin(aggregate(detail, group_by)).await?.groups)
}

struct GroupBy {
    query: Query,
    /// Unless this is all, the totals mean nothing.
    part: GroupPart,
    wants_rows: bool,
    wants_people: bool,
    wants_visits: bool,
    wants_amounts: bool,
    wants_engagement: bool,
}

#[derive(Default)]
struct Output {
    groups: Groups,
    /// The [`SharedVisit`]s that earlier passes have counted, each with its group.
    counted_visits: HashSet<((u64, u64), u32)>,
}

/// One thread's sums.
struct GroupScanner {
    groups: Groups,
    group_ids: CodeIds,
    /// For each group, the person whom it logged last. A person's rows are mostly adjacent, so this spares most repeats.
    latest_people: Vec<u64>,
    /// For each group, the [number](Self::runs_before) of the run that it counted last.
    latest_runs: Vec<u64>,
    latest_run_of_total: u64,
    /// Numbers the runs of all of its partitions, from 1 on.
    runs_before: u64,
    /// Has the people of each group. The value is the group's id.
    log: PersonLog<u32>,
    is_only_pass: bool,
    shared_visits: Vec<SharedVisit>,
}

/// A visit of several people, who may be in different passes. It is counted when the passes are merged.
struct SharedVisit {
    id: (u64, u64),
    group_id: u32,
    summary: VisitSummary,
}

#[derive(Clone, Copy, Default)]
struct VisitSummary {
    /// 0 for a run that is no visit, and otherwise 1.
    visits: u32,
    bounces: u32,
    millis: u32,
    page_views: u32,
}

impl Aggregation for GroupBy {
    type State = GroupScanner;
    type Output = Output;

    fn criteria(&self) -> &Criteria {
        &self.query.criteria
    }

    fn dimensions(&self) -> &[QueryDimension] {
        &self.query.by
    }

    fn joins(&self) -> Joins {
        match self.query.joins_rows() {
            _ if self.wants_people => Joins::People,
            true => Joins::Runs,
            false => Joins::Nothing,
        }
    }

    fn with_columns(&self, columns: Columns) -> Columns {
        let is_hourly = self.query.timeline.as_ref().is_some_and(|timeline| timeline.interval == Interval::Hour);
        let durations = self.query.measures(Metric::VisitDuration).then_some([Column::Times, Column::Lengthenings]);
        let amounts = self.wants_amounts.then_some([Column::Amounts, Column::Text(Dimension::Currency)]);
        columns
            .with(is_hourly.then_some(Column::Times))
            .with(durations.into_iter().chain(amounts).flatten())
            .with(self.wants_engagement.then_some(Column::Reports))
    }

    fn state(&self, pass: &Pass) -> GroupScanner {
        GroupScanner {
            groups: Groups::default(),
            group_ids: CodeIds::default(),
            latest_people: Vec::new(),
            latest_runs: Vec::new(),
            latest_run_of_total: 0,
            runs_before: 1,
            log: PersonLog::new(pass),
            is_only_pass: pass.people == Shard::ALL,
            shared_visits: Vec::new(),
        }
    }

    fn scan(&self, scanner: &mut GroupScanner, view: &View) -> Result<ControlFlow<()>> {
        let index = GroupIndex::new(&self.query.by, self.query.timeline.as_ref(), &self.part, view);
        let spans = Selection::of(view).spans(index.splits_segments());
        for spans in spans.chunks(index.batch_size()) {
            let mut assignment = Assignment::default();
            if self.query.is_grouped() {
                assignment = index.assign(spans, &mut scanner.groups, &mut scanner.group_ids)?;
            }
            let spans = &assignment.without_other_parts(spans)[..];
            if self.wants_rows {
                scanner.add_rows(view.table, spans, &assignment);
            }
            if self.wants_people {
                scanner.add_people(view, spans, &assignment);
            }
            if self.wants_visits {
                scanner.add_visits(view, spans, &assignment);
            }
            if self.wants_amounts {
                scanner.add_amounts(view, spans, &assignment);
            }
            if self.wants_engagement {
                for (position, engagement) in within_spans(spans, view.table.reports.by_view()) {
                    scanner.groups.add_engagement(assignment.group_ids_of(position), self.wanted_of(engagement))?;
                }
            }
            if scanner.log.check_budget().is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        scanner.runs_before += view.table.run_count() as u64;
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, output: &mut Output, scanners: Vec<GroupScanner>, pass: &Pass) -> Result<()> {
        let (groups, mut logs) = (&mut output.groups, Vec::new());
        for GroupScanner { groups: own, log, shared_visits, .. } in scanners {
            let group_ids = groups.absorb(own, self.query.by.len())?;
            let keeps_ids = (0..).zip(&group_ids).all(|(own, merged)| own == *merged);
            let merged_id = move |own: u32| group_ids.get(own as usize).copied().unwrap_or(TOTAL_ONLY);
            for SharedVisit { id, group_id, summary } in shared_visits {
                let group_id = merged_id(group_id);
                if output.counted_visits.insert((id, group_id)) {
                    summary.add_to(groups.sums.get_mut(group_id as usize).unwrap_or(&mut groups.total), true);
                }
            }
            logs.push(if keeps_ids { log } else { log.converted(merged_id) });
        }
        let group_count = groups.sums.len();
        let add = |distinct: &mut DistinctSet, entries: &[LogEntry<u32>]| distinct.add(entries, group_count);
        for distinct in by_bucket(logs, pass.threads, add)? {
            groups.total.people += distinct.people;
            groups.sums.iter_mut().zip(distinct.by_group).for_each(|(sums, people)| sums.people += people);
        }
        Ok(())
    }
}

impl GroupBy {
    /// Leaves out the vitals that the query does not measure, since each takes memory.
    fn wanted_of(&self, all: Engagement) -> Engagement {
        let wanted = |metric: Metric, value: Option<u32>| value.filter(|_| self.query.measures(metric));
        let (lcp, inp, cls) =
            (wanted(Metric::Lcp, all.lcp), wanted(Metric::Inp, all.inp), wanted(Metric::Cls, all.cls));
        Engagement { lcp, inp, cls, ..all }
    }
}

impl GroupScanner {
    fn add_rows(&mut self, table: &Table, spans: &[RowSpan], assignment: &Assignment) {
        let count = |span: &RowSpan| (table.page_views_among(span.rows()) as u32, span.rows().len() as u32);
        let counts: Vec<(u32, u32)> = spans.iter().map(count).collect();
        let add = |sums: &mut Sums, (page_views, rows): (u32, u32)| {
            sums.page_views += u64::from(page_views);
            sums.events += u64::from(rows - page_views);
        };
        add(&mut self.groups.total, counts.iter().fold((0, 0), |all, own| (all.0 + own.0, all.1 + own.1)));
        let sums = &mut self.groups.sums[..];
        for (group_id, counts) in assignment.group_ids.iter().zip(&*assignment.spread(&counts)) {
            add(&mut sums[*group_id as usize], *counts);
        }
    }

    fn add_people(&mut self, view: &View, spans: &[RowSpan], assignment: &Assignment) {
        let (of_segments, group_ids) = (&view.partition.segments.people[..], &assignment.group_ids[..]);
        let people: Vec<u64> = spans.iter().map(|span| of_segments[span.segment()]).collect();
        let people = &assignment.spread(&people)[..];
        self.latest_people.resize(self.groups.sums.len().max(1), NOBODY);
        let latest = &mut self.latest_people[..];
        self.log.push_where(people.len(), |position| {
            let (person, group_id) = (people[position], group_ids.get(position).copied().unwrap_or(0));
            let is_repeat = (std::mem::replace(&mut latest[group_id as usize], person) == person) & (person != NOBODY);
            (!is_repeat, person, group_id)
        });
    }

    fn add_visits(&mut self, view: &View, spans: &[RowSpan], assignment: &Assignment) {
        let (table, segments) = (view.table, &view.partition.segments);
        self.latest_runs.resize(self.groups.sums.len(), 0);
        let (mut total, mut summarised) = (self.groups.total, (usize::MAX, VisitSummary::default()));
        let mut visits = Vec::with_capacity(spans.len());
        for (position, span) in spans.iter().enumerate() {
            let run = segments.run(span.segment());
            if summarised.0 != run {
                summarised = (run, VisitSummary::of(table, run));
            }
            let (number, mut summary) = (self.runs_before + run as u64, summarised.1);
            let is_new = std::mem::replace(&mut self.latest_run_of_total, number) != number;
            if !self.is_only_pass && segments.is_part_of_run(span.segment()) {
                let ids = assignment.group_ids_of(position);
                self.share_visit(view.visit_id(run), number, ids, is_new, std::mem::take(&mut summary));
            }
            summary.add_to(&mut total, is_new);
            visits.push((number, summary));
        }
        self.groups.total = total;
        let (sums, latest) = (&mut self.groups.sums[..], &mut self.latest_runs[..]);
        for (&group_id, &(number, summary)) in assignment.group_ids.iter().zip(&*assignment.spread(&visits)) {
            let is_new = std::mem::replace(&mut latest[group_id as usize], number) != number;
            summary.add_to(&mut sums[group_id as usize], is_new);
        }
    }

    #[cold]
    fn share_visit(
        &mut self,
        id: Option<(u64, u64)>,
        number: u64,
        group_ids: &[u32],
        is_new: bool,
        summary: VisitSummary,
    ) {
        let Some(id) = id else { return };
        let is_new_in = |group_id: &u32| std::mem::replace(&mut self.latest_runs[*group_id as usize], number) != number;
        let new = group_ids.iter().copied().filter(is_new_in).chain(is_new.then_some(TOTAL_ONLY));
        self.shared_visits.extend(new.map(|group_id| SharedVisit { id, group_id, summary }));
    }

    fn add_amounts(&mut self, view: &View, spans: &[RowSpan], assignment: &Assignment) {
        let (amounts, converter) = (&view.table.amounts, Converter::of(view.table, &view.criteria.site.settings));
        let rows = amounts.rows.iter().map(|row| *row as usize);
        for (position, (row, amount)) in within_spans(spans, rows.clone().zip(rows.zip(&amounts.values))) {
            self.groups.add_amount(assignment.group_ids_of(position), *amount, converter.convert(row, *amount));
        }
    }
}

impl VisitSummary {
    #[inline(always)]
    fn of(table: &Table, run: usize) -> Self {
        let Some((first, last)) = table.visit(run) else { return Self::default() };
        Self {
            visits: 1,
            bounces: ((first == last) & table.is_page_view(first)).into(),
            millis: if table.has_times() { table.end_of_visit(run, last) - table.time(run, first) } else { 0 },
            page_views: table.page_views_among(table.rows_of(run)) as u32,
        }
    }

    /// Adds nothing unless the visit `is_new` to the sums. Branch-free, because that cannot be predicted.
    #[inline(always)]
    fn add_to(self, sums: &mut Sums, is_new: bool) {
        let if_new = |figure: u32| u64::from(is_new) * u64::from(figure);
        sums.visits += if_new(self.visits);
        sums.bounces += if_new(self.bounces);
        sums.visit_millis += if_new(self.millis);
        sums.visit_views += if_new(self.page_views);
    }
}
