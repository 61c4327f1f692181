//! Counts the people who reach each stage, in all and in each group.

use std::ops::ControlFlow;
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::Mutex;

use super::waits::Waits;
use crate::catalog::sites::{Goal, MAX_STAGES};
use crate::detail::{Column, Columns, DetailSnapshot, Joins};
use crate::error::Result;
use crate::explore::aggregation::{Aggregation, aggregate};
use crate::explore::attempt::{Attempt, StageRow, attempts, log_stage_rows};
use crate::explore::criteria::Criteria;
use crate::explore::dimension::QueryDimension;
use crate::explore::groups::check_group_limits;
use crate::explore::memo::CodeIds;
use crate::explore::names::Names;
use crate::explore::pass::Pass;
use crate::explore::person_log::{LogEntry, PersonLog, by_bucket};
use crate::explore::view::View;

pub struct Funnel {
    pub criteria: Criteria,
    pub stages: Vec<Goal>,
    pub within_millis: i64,
    pub by: Option<QueryDimension>,
}

/// The figures of each stage, for everyone and then for each of `names`.
pub struct Figures {
    names: Names,
    people: Vec<u64>,
    median_seconds: Vec<Option<f64>>,
}

struct FunnelScan {
    funnel: Funnel,
    labels: Arc<Mutex<Labels>>,
}

/// The values of `by`. A row can have several, as with goals, so its label stands for a list of them.
#[derive(Default)]
struct Labels {
    names: Names,
    lists: IndexSet<Box<[u32]>, foldhash::fast::RandomState>,
    list_bytes: usize,
}

/// Both have an entry for each [`cell`].
#[derive(Default)]
struct Counts {
    people: Vec<u64>,
    waits: Waits,
}

/// The position of a stage's figures. `group` is the id of a name, or `None` for everyone.
fn cell(group: Option<u32>, stage: usize) -> usize {
    group.map_or(0, |group| group as usize + 1) * MAX_STAGES + stage
}

impl Funnel {
    pub async fn figures(self, detail: &mut DetailSnapshot) -> Result<Figures> {
        let labels = Arc::<Mutex<Labels>>::default();
        let Counts { people, waits } = aggregate(detail, FunnelScan { funnel: self, labels: labels.clone() }).await?;
        let names = std::mem::take(&mut labels.lock().names);
        detail.run_blocking(move || Ok(Figures { names, median_seconds: waits.medians(&people), people })).await
    }
}

impl Figures {
    /// How many people reach a stage, and their median seconds from the one before.
    pub fn of(&self, group: Option<u32>, stage: usize) -> (u64, Option<f64>) {
        let cell = cell(group, stage);
        self.people.get(cell).map_or((0, None), |people| (*people, self.median_seconds[cell]))
    }

    /// The groups that have people, largest first.
    pub fn groups(&self) -> Vec<(u32, &str)> {
        let size = |group: u32| self.of(Some(group), 0).0;
        let ids = (0..(self.people.len() / MAX_STAGES) as u32).filter(|group| size(*group) > 0);
        let mut groups: Vec<(u32, &str)> = ids.map(|group| (group, self.names.name(group))).collect();
        groups.sort_unstable_by_key(|(group, name)| (std::cmp::Reverse(size(*group)), *name));
        groups
    }
}

impl Aggregation for FunnelScan {
    type State = (PersonLog<StageRow>, CodeIds);
    type Output = Counts;

    fn criteria(&self) -> &Criteria {
        &self.funnel.criteria
    }

    fn dimensions(&self) -> &[QueryDimension] {
        self.funnel.by.as_slice()
    }

    fn joins(&self) -> Joins {
        Joins::People
    }

    fn with_columns(&self, columns: Columns) -> Columns {
        columns.with(QueryDimension::Goal(Vec::new()).columns()).with([Column::Times])
    }

    fn state(&self, pass: &Pass) -> Self::State {
        (PersonLog::new(pass), CodeIds::default())
    }

    fn scan(&self, (log, known): &mut Self::State, view: &View) -> Result<ControlFlow<()>> {
        let Some(by) = &self.funnel.by else {
            log_stage_rows(log, view, &self.funnel.stages, |_, _| 0);
            return Ok(log.check_budget());
        };
        let (column, is_per_row) = (view.column(by), by.is_per_row());
        let mut labels = known.of(column.code_space());
        log_stage_rows(log, view, &self.funnel.stages, |span, is_first| {
            let code = column.code(if is_per_row { span.rows().start } else { span.segment() });
            if is_first { labels.get(code, || self.labels.lock().label_of(column.names_of(code))) } else { 0 }
        });
        let labels = self.labels.lock();
        check_group_limits(labels.names.count(), labels.names.text_bytes + labels.list_bytes)?;
        Ok(log.check_budget())
    }

    fn merge(&self, output: &mut Counts, states: Vec<Self::State>, pass: &Pass) -> Result<()> {
        let (labels, logs) = (self.labels.lock(), states.into_iter().map(|(log, _)| log).collect());
        let (lists, Funnel { stages, within_millis, .. }) = (&labels.lists, &self.funnel);
        let add = |counts: &mut Counts, entries: &[LogEntry<StageRow>]| {
            attempts(entries, stages.len(), *within_millis, |_, attempt| {
                counts.add(None, attempt);
                let groups = lists.get_index(attempt.label as usize).into_iter().flatten();
                groups.for_each(|group| counts.add(Some(*group), attempt));
            });
        };
        by_bucket(logs, pass.threads, add)?.into_iter().try_for_each(|counts| output.absorb(counts))
    }
}

impl Labels {
    fn label_of<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> u32 {
        let list: Box<[u32]> = names.map(|name| self.names.id_of(name)).collect();
        let bytes = size_of_val(&list) + size_of_val(&list[..]);
        let (label, is_new) = self.lists.insert_full(list);
        self.list_bytes += if is_new { bytes } else { 0 };
        label as u32
    }
}

impl Counts {
    fn add(&mut self, group: Option<u32>, attempt: &Attempt) {
        self.people.resize(self.people.len().max(cell(group, MAX_STAGES)), 0);
        self.people[cell(group, 0)..cell(group, attempt.reached)].iter_mut().for_each(|people| *people += 1);
        attempt.waits().for_each(|(stage, millis)| self.waits.add(cell(group, stage), millis));
    }

    fn absorb(&mut self, other: Self) -> Result<()> {
        self.people.resize(self.people.len().max(other.people.len()), 0);
        self.people.iter_mut().zip(other.people).for_each(|(all, people)| *all += people);
        self.waits.absorb(other.waits)
    }
}
