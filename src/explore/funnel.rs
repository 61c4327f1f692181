//! Funnels: how many visitors pass through a list of stages in order.

use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use utoipa::IntoParams;

use super::aggregation::Aggregation;
use super::dimension::QueryDimension;
use super::filter::Filter;
use super::goal_matches::GoalMatches;
use super::selection::Criteria;
use super::visitor_log;
use super::visitor_log::{LogEntry, MemoryBudget, VisitorLog};
use crate::catalog::sites::{Goal, MAX_STAGES, Site};
use crate::detail::{Column, Columns, Partition, Scanner, Shard, Table};
use crate::error::{Error, Result};
use crate::http::{BoundedInt, Form, RangeParameters};
use crate::text::truncate;

type Seconds = BoundedInt<0, { u32::MAX }>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FunnelParameters<'a> {
    /// 2 to 8 of `page:PATTERN`, `event:NAME` or `goal:NAME`.
    #[serde(default, borrow)]
    stage: Vec<&'a str>,
    /// In place of `stage`: the name of one of the site's `funnels`.
    funnel: Option<&'a str>,
    /// The most seconds from the first stage to any other. Any of the visitor's rows that match the first stage may be
    /// the start.
    #[param(inline)]
    within: Option<Seconds>,
}

/// The number of visitors who reach each stage.
type StageCounts = [u64; MAX_STAGES];

pub struct FunnelQuery {
    pub criteria: Criteria,
    pub stages: Vec<Goal>,
    within_millis: i64,
}

pub struct FunnelScanner {
    funnel: Arc<FunnelQuery>,
    log: VisitorLog<StageRow>,
}

/// A row that matches some stages, packed: its Unix milliseconds, then one low bit for each stage.
#[derive(Clone, Copy)]
struct StageRow(i64);

impl StageRow {
    fn new(millis: i64, stages: u8) -> Self {
        Self(millis << MAX_STAGES | i64::from(stages))
    }

    fn millis(self) -> i64 {
        self.0 >> MAX_STAGES
    }

    fn stages_from_last(self) -> impl Iterator<Item = usize> {
        let mut stages = self.0 as u8;
        std::iter::from_fn(move || {
            let last = stages.checked_ilog2()?;
            stages ^= 1 << last;
            Some(last as usize)
        })
    }
}

/// One thread's counts, and the progress of each visitor in its current slice.
#[derive(Default)]
struct FunnelProgress {
    counts: StageCounts,
    /// Each visitor's offset in `starts`, which has one element for each stage.
    positions: HashMap<u64, usize>,
    starts: Vec<Option<i64>>,
}

impl FunnelQuery {
    /// Parameters that are neither the funnel's own nor already read must be filters.
    pub fn read(form: &Form, site: &Site, now: i64) -> Result<Self> {
        let (FunnelParameters { stage: given, funnel, within }, range) = (form.read()?, RangeParameters::of(form)?);
        let (zone, goals) = (site.zone(), &site.settings.goals);
        let filters = Filter::read_rest(form, goals)?;
        if let Some(filter) = filters.iter().find(|filter| filter.filters_rows()) {
            return Err(Error::field(
                &filter.name,
                "picks rows, and a funnel takes only filters of visits: make it a `stage`, or use `did.`",
            ));
        }
        let range = range.resolve_exactly(zone, now)?;
        let stages = match funnel {
            Some(_) if !given.is_empty() => return Err(Error::field("funnel", "cannot be combined with `stage`")),
            Some(name) => {
                let saved = site.settings.funnels.iter().find(|funnel| funnel.name == name);
                let unknown = || {
                    Error::field(
                        "funnel",
                        format!("is {:?}, which is not among the site's `funnels`", truncate(name, 80)),
                    )
                };
                Goal::of_stages("funnel", &saved.ok_or_else(unknown)?.stages, goals)?
            }
            None => Goal::of_stages("stage", &given, goals)?,
        };
        let within_millis = within.map_or(i64::MAX, |seconds| i64::from(seconds.0) * 1000);
        Ok(Self { criteria: Criteria { zone, range, filters }, stages, within_millis })
    }

    /// Counts the stages that these visitors reach. `entries` must have all entries of each visitor, in order of time.
    fn add_visitors(&self, progress: &mut FunnelProgress, entries: &[LogEntry<StageRow>]) {
        let stage_count = self.stages.len();
        progress.positions.clear();
        progress.starts.clear();
        for &LogEntry { visitor, value: row } in entries {
            let position = *progress.positions.entry(visitor).or_insert(progress.starts.len());
            if position == progress.starts.len() {
                progress.starts.resize(position + stage_count, None);
            }
            self.advance(&mut progress.starts[position..position + stage_count], row);
        }
        for starts in progress.starts.chunks(stage_count) {
            for (visitors, start) in progress.counts.iter_mut().zip(starts) {
                *visitors += u64::from(start.is_some());
            }
        }
    }

    /// Applies one row to a visitor's progress. For each stage reached, `starts` has the time of the first
    /// stage's row. Of several candidates the latest is kept, since it leaves the most of `within`.
    fn advance(&self, starts: &mut [Option<i64>], row: StageRow) {
        // Go from the last stage down, so that one row fills only one stage.
        for stage in row.stages_from_last() {
            let start = if stage == 0 { Some(row.millis()) } else { starts[stage - 1] };
            starts[stage] = starts[stage].max(start.filter(|start| row.millis() - start <= self.within_millis));
        }
    }
}

impl Aggregation for FunnelQuery {
    type Scanner = FunnelScanner;
    type Output = StageCounts;

    fn columns(&self) -> Columns {
        self.criteria.columns().with(QueryDimension::Goal(Vec::new()).columns()).with([Column::Visitors, Column::Times])
    }

    fn scanner(self: Arc<Self>, budget: MemoryBudget) -> FunnelScanner {
        FunnelScanner { funnel: self, log: VisitorLog::new(budget) }
    }

    fn merge(
        &self,
        output: &mut StageCounts,
        scanners: Vec<FunnelScanner>,
        shard: Shard,
        threads: usize,
    ) -> Result<()> {
        let runs: Vec<_> = scanners.into_iter().flat_map(|scanner| scanner.log.runs).collect();
        let add = |progress: &mut FunnelProgress, entries: &[LogEntry<StageRow>]| self.add_visitors(progress, entries);
        for progress in visitor_log::by_slice(runs, shard, threads, add) {
            for (all, visitors) in output.iter_mut().zip(progress.counts) {
                *all += visitors;
            }
        }
        Ok(())
    }
}

impl Scanner for FunnelScanner {
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>> {
        let (table, origin) = (partition.table, Table::origin(partition.date));
        let stages: Vec<u8> = GoalMatches::of(table, &self.funnel.stages).by_row(table, |stages| stages as u8);
        let mut selection = self.funnel.criteria.select(partition);
        selection.keep_rows(stages.iter().map(|stages| *stages != 0).collect());
        for span in selection.spans(table, true) {
            let (visit, row) = (span.visit(), span.rows().start);
            let millis = origin + i64::from(table.time(visit, row));
            self.log.push(table.visitors[visit], StageRow::new(millis, stages[row]));
        }
        Ok(self.log.end_run(partition.date))
    }
}
