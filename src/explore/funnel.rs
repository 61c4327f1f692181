//! How many visitors get through some stages, in order.

use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use utoipa::IntoParams;

use super::aggregation::Inquiry;
use super::dimension::Facet;
use super::filter::Filter;
use super::goal_matches::Reached;
use super::selection::Criteria;
use super::visitor_log;
use super::visitor_log::{Budget, Note, Notes};
use crate::catalog::sites::{Goal, MOST_STAGES, Site};
use crate::detail::{Column, Columns, Partition, Scanner, Shard, Table};
use crate::error::{Error, Result};
use crate::http::{Form, RangeParameters, Whole};
use crate::text::truncate;

type Seconds = Whole<0, { u32::MAX }>;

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

/// For each stage, the visitors who reach it.
type Reach = [u64; MOST_STAGES];

pub struct Funnel {
    pub criteria: Criteria,
    pub stages: Vec<Goal>,
    within_millis: i64,
}

pub struct Collector {
    funnel: Arc<Funnel>,
    notes: Notes<Progress>,
}

/// A row that can fill a stage: its Unix milliseconds, above a bit for each such stage.
#[derive(Clone, Copy)]
struct Progress(i64);

impl Progress {
    fn new(millis: i64, stages: u8) -> Self {
        Self(millis << MOST_STAGES | i64::from(stages))
    }

    fn millis(self) -> i64 {
        self.0 >> MOST_STAGES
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

/// One thread's count, and how far each visitor of its present slice has got.
#[derive(Default)]
struct Walks {
    reach: Reach,
    /// Where a visitor's starts are, of which there is one for each stage.
    positions: HashMap<u64, usize>,
    starts: Vec<Option<i64>>,
}

impl Funnel {
    /// Whatever of the form has not been read yet, and is none of its own parameters, must be a filter.
    pub fn read(form: &Form, site: &Site, now: i64) -> Result<Self> {
        let (FunnelParameters { stage: given, funnel, within }, range) = (form.read()?, RangeParameters::of(form)?);
        let (zone, goals) = (site.zone(), &site.settings.goals);
        let filters = Filter::read_rest(form, goals)?;
        if let Some(filter) = filters.iter().find(|filter| filter.picks_rows()) {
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

    /// The notes are all that there are about their visitors.
    fn add_visitors(&self, walks: &mut Walks, notes: &[Note<Progress>]) {
        let stage_count = self.stages.len();
        walks.positions.clear();
        walks.starts.clear();
        for &Note { visitor, fact: row } in notes {
            let position = *walks.positions.entry(visitor).or_insert(walks.starts.len());
            if position == walks.starts.len() {
                walks.starts.resize(position + stage_count, None);
            }
            self.advance(&mut walks.starts[position..position + stage_count], row);
        }
        for starts in walks.starts.chunks(stage_count) {
            for (visitors, start) in walks.reach.iter_mut().zip(starts) {
                *visitors += u64::from(start.is_some());
            }
        }
    }

    /// `starts` has for each stage the latest first row of any way to it, since a later one only leaves more time.
    fn advance(&self, starts: &mut [Option<i64>], row: Progress) {
        // From the last stage down, so that one row fills only one of them.
        for stage in row.stages_from_last() {
            let start = if stage == 0 { Some(row.millis()) } else { starts[stage - 1] };
            starts[stage] = starts[stage].max(start.filter(|start| row.millis() - start <= self.within_millis));
        }
    }
}

impl Inquiry for Funnel {
    type Scanner = Collector;
    type Found = Reach;

    fn columns(&self) -> Columns {
        self.criteria.columns().with(Facet::Goal(Vec::new()).columns()).with([Column::Visitors, Column::Times])
    }

    fn scanner(self: Arc<Self>, budget: Budget) -> Collector {
        Collector { funnel: self, notes: Notes::new(budget) }
    }

    fn gather(&self, found: &mut Reach, collectors: Vec<Collector>, cell: Shard, threads: usize) -> Result<()> {
        let runs: Vec<_> = collectors.into_iter().flat_map(|collector| collector.notes.runs).collect();
        for walks in
            visitor_log::by_slice(runs, cell, threads, |walks: &mut Walks, notes| self.add_visitors(walks, notes))
        {
            for (all, visitors) in found.iter_mut().zip(walks.reach) {
                *all += visitors;
            }
        }
        Ok(())
    }
}

impl Scanner for Collector {
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>> {
        let (table, origin) = (partition.table, Table::origin(partition.date));
        let stages: Vec<u8> = Reached::of(table, &self.funnel.stages).by_row(table, |stages| stages as u8);
        let mut selection = self.funnel.criteria.select(partition);
        selection.keep_rows(stages.iter().map(|stages| *stages != 0).collect());
        for pick in selection.picks(table, true) {
            let (visit, row) = (pick.visit(), pick.rows().start);
            let millis = origin + i64::from(table.time(visit, row));
            self.notes.push(table.visitors[visit], Progress::new(millis, stages[row]));
        }
        Ok(self.notes.end_run(partition.date))
    }
}
