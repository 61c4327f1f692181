//! Sums up each person's kept rows, and keeps those who come first.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::detail::{Column, Columns, DetailSnapshot, Joins};
use crate::error::Result;
use crate::explore::aggregation::Aggregation;
use crate::explore::attribution::{Needs, gather_history};
use crate::explore::criteria::Criteria;
use crate::explore::dimension::QueryDimension;
use crate::explore::money::{Converter, Unconverted};
use crate::explore::numbering::Numbering;
use crate::explore::paging::prune;
use crate::explore::pass::{Pass, in_passes};
use crate::explore::person_log::{LogEntry, PersonLog, by_bucket, by_person};
use crate::explore::person_map::PersonMap;
use crate::explore::selection::{RowSpan, Selection, within_spans};
use crate::explore::view::View;
use crate::record::Dimension;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    LastAt,
    FirstAt,
    Visits,
    Value,
}

pub struct Ranking {
    pub criteria: Criteria,
    pub sort: Sort,
    /// How many of the first people are wanted.
    pub count: usize,
}

#[derive(Default)]
pub struct Ranked {
    /// At least the wanted ones, in no order.
    pub people: Vec<Summary>,
    /// Of all people.
    pub unconverted: Unconverted,
}

/// Times are Unix milliseconds.
#[derive(Clone, Copy)]
pub struct Summary {
    pub pseudonym: u64,
    pub is_user: bool,
    pub first_at: i64,
    pub last_at: i64,
    pub visits: u32,
    pub value: i128,
}

/// One person's kept rows of one run. Without its padding, a pass holds a fifth more of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Stay {
    /// The Unix milliseconds of the first row, then whether the person is a user, then whether the run is a visit.
    start_and_flags: i64,
    millis: u32,
}

pub struct Scanner {
    stays: PersonLog<Stay>,
    values: PersonLog<i128>,
    unconverted: Unconverted,
}

impl Sort {
    /// Largest first. Pseudonyms settle ties, so that pages neither miss nor repeat anyone.
    pub fn key(self, person: &Summary) -> impl Ord + use<> {
        let figure = match self {
            Self::LastAt => person.last_at.into(),
            Self::FirstAt => person.first_at.into(),
            Self::Visits => person.visits.into(),
            Self::Value => person.value,
        };
        (Reverse(figure), person.pseudonym)
    }
}

impl Aggregation for Ranking {
    type State = Scanner;
    type Output = Ranked;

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
        columns.with([Column::Times, Column::Users, Column::Amounts, Column::Text(Dimension::Currency)])
    }

    fn state(&self, pass: &Pass) -> Scanner {
        Scanner { stays: PersonLog::new(pass), values: PersonLog::new(pass), unconverted: Unconverted::default() }
    }

    fn scan(&self, scanner: &mut Scanner, view: &View) -> Result<ControlFlow<()>> {
        let spans = Selection::of(view).spans(false);
        scanner.add_stays(view, &spans);
        scanner.add_values(view, &spans);
        Ok(if scanner.values.check_budget().is_break() { ControlFlow::Break(()) } else { scanner.stays.check_budget() })
    }

    fn merge(&self, output: &mut Ranked, scanners: Vec<Scanner>, pass: &Pass) -> Result<()> {
        scanners.iter().for_each(|scanner| output.unconverted.absorb(&scanner.unconverted));
        let (stays, values): (Vec<_>, Vec<_>) = scanners.into_iter().map(|own| (own.stays, own.values)).unzip();
        let add_up = |sums: &mut Vec<(u64, i128)>, entries: &[LogEntry<i128>]| {
            by_person(entries, |_| (), |person, own| sums.push((person, own.iter().map(|entry| entry.value).sum())));
        };
        let values: HashMap<u64, i128> = by_bucket(values, pass.threads, add_up)?.into_iter().flatten().collect();

        let compare = |a: &Summary, b: &Summary| self.sort.key(a).cmp(&self.sort.key(b));
        let add = |(ranked, numbering): &mut (Vec<Summary>, Numbering), entries: &[LogEntry<Stay>]| {
            let first = ranked.len();
            let add_stay = |LogEntry { person, value: stay }: LogEntry<Stay>, number: usize, is_new: bool| {
                let own = Summary::of(person, stay);
                if is_new {
                    ranked.push(Summary { value: values.get(&person).copied().unwrap_or(0), ..own });
                } else {
                    ranked[first + number].add(&own);
                }
            };
            numbering.number(entries, |entry| entry.person, add_stay);
            prune(ranked, self.count, compare);
        };
        for (ranked, _) in by_bucket(stays, pass.threads, add)? {
            output.people.extend(ranked);
            prune(&mut output.people, self.count, compare);
        }
        Ok(())
    }
}

impl Scanner {
    fn add_stays(&mut self, view: &View, spans: &[RowSpan]) {
        let (table, segments, mut user_of) = (view.table, &view.partition.segments, view.table.users());
        let mut of_run: Vec<(u64, bool, RowSpan)> = Vec::new();
        for spans in spans.chunk_by(|a, b| segments.run(a.segment()) == segments.run(b.segment())) {
            let run = segments.run(spans[0].segment());
            let is_visit = table.visit(run).is_some();
            of_run.clear();
            of_run.extend(spans.iter().map(|span| {
                let person = segments.person(span.segment());
                // A user is their own device where a server sent the row.
                (person, person != table.devices[run] || user_of(span.rows().start).is_some(), *span)
            }));
            of_run.sort_by_key(|(person, ..)| *person);
            for own in of_run.chunk_by(|a, b| a.0 == b.0) {
                let ((person, is_user, first), (.., last)) = (own[0], own[own.len() - 1]);
                let [start, end] = [first.rows().start, last.rows().end - 1].map(|row| view.millis(run, row));
                let start_and_flags = start << 2 | i64::from(is_user) << 1 | i64::from(is_visit);
                self.stays.push(person, Stay { start_and_flags, millis: (end - start) as u32 });
            }
        }
    }

    fn add_values(&mut self, view: &View, spans: &[RowSpan]) {
        let (amounts, converter) = (&view.table.amounts, Converter::of(view.table, &view.criteria.site.settings));
        let rows = amounts.rows.iter().map(|row| *row as usize);
        let mut sums: Vec<(u64, i128)> = Vec::new();
        for (position, (row, amount)) in within_spans(spans, rows.clone().zip(rows.zip(&amounts.values))) {
            let person = view.partition.segments.person(spans[position].segment());
            match (converter.convert(row, *amount), sums.last_mut()) {
                (Ok(value), Some((last, sum))) if *last == person => *sum += value,
                (Ok(value), _) => sums.push((person, value)),
                (Err(currency), _) => self.unconverted.add(currency, *amount),
            }
        }
        sums.into_iter().for_each(|(person, sum)| self.values.push(person, sum));
    }
}

impl Summary {
    fn of(pseudonym: u64, Stay { start_and_flags, millis }: Stay) -> Self {
        let (first_at, is_user, visits) =
            (start_and_flags >> 2, start_and_flags & 2 != 0, (start_and_flags & 1) as u32);
        Self { pseudonym, is_user, first_at, last_at: first_at + i64::from(millis), visits, value: 0 }
    }

    fn add(&mut self, other: &Self) {
        (self.first_at, self.last_at) = (self.first_at.min(other.first_at), self.last_at.max(other.last_at));
        self.visits += other.visits;
    }
}

/// The `first.source` of those of these people who have a visit. Finding it for everyone would cost more than ranking them.
pub async fn first_sources(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    people: &[Summary],
) -> Result<HashMap<u64, String>> {
    let mut pseudonyms: Vec<u64> = people.iter().map(|person| person.pseudonym).collect();
    pseudonyms.sort_unstable();
    let (mut sources, mut passes) = (HashMap::default(), 1);
    'restart: loop {
        for shard in in_passes(passes)? {
            let mut pass = Pass::new(shard, detail);
            let needs = Needs::of([QueryDimension::First(QueryDimension::Source.into())].iter(), false);
            let wanted = PersonMap::of_sorted(pseudonyms.iter().copied().filter(|person| shard.has(*person)).collect());
            let history = match gather_history(detail, criteria, needs, Some(wanted), None, &mut pass).await? {
                Ok(history) => history,
                Err(overflow) => {
                    passes = overflow.passes_after(passes);
                    continue 'restart;
                }
            };
            for (person, visits) in history.visits.iter() {
                sources.extend(history.values.names(visits[0].values).map(|source| (person, source.to_owned())));
            }
        }
        return Ok(sources);
    }
}
