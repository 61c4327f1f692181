//! Counts the visits of each path, in bounded memory however many paths there are.
//!
//! Passes over people would not help, as each can have any path. So if the table of paths outgrows its budget, the scan
//! starts again in several parts, each of which counts the paths with some hashes.

use std::hash::BuildHasher;
use std::ops::{ControlFlow, Range};

use foldhash::quality::FixedState;

use super::path::{Path, PathCounts, Shape, Step};
use crate::catalog::sites::Goal;
use crate::detail::{Columns, DetailSnapshot, Joins, Shard, Table};
use crate::error::{Code, Error, Result};
use crate::explore::aggregation::{Aggregation, aggregate};
use crate::explore::criteria::Criteria;
use crate::explore::dimension::QueryDimension;
use crate::explore::dimension_column::DimensionColumn;
use crate::explore::goal_matches::goals_by_row;
use crate::explore::memo::{CodeIds, CodeSpace};
use crate::explore::paging::check_text_size;
use crate::explore::pass::Pass;
use crate::explore::selection::{RowSpan, Selection};
use crate::explore::view::View;
use crate::record::Dimension;
use crate::simd::mapped;

const MAX_BYTES: usize = 40 << 20;
const MAX_PARTS: u64 = 256;

#[derive(Clone)]
pub struct Journeys {
    pub criteria: Criteria,
    /// Without one, a path starts at the visit's first row.
    pub anchor: Option<Goal>,
    pub shape: Shape,
}

#[derive(Default)]
pub struct CommonestPaths {
    /// By falling visits, and then by path.
    pub paths: Vec<(Vec<String>, u64)>,
    /// Of all paths.
    pub visits: u64,
}

/// The scan for the paths whose hash is `number`, modulo `count`.
#[derive(Clone)]
struct Part {
    journeys: Journeys,
    number: u64,
    count: u64,
}

#[derive(Default)]
struct Found {
    counts: PathCounts,
    shared_rows: Vec<SharedRow>,
    /// How many times its budget the part needs, if it has outgrown it.
    overflow: Option<f64>,
}

/// One thread's counts.
struct Scanner {
    found: Found,
    /// The code that each step has in `found`.
    own_codes: CodeIds,
    max_bytes: usize,
    is_only_pass: bool,
    /// The runs of its partitions: up to the one that filled the budget, and in all.
    runs_counted: usize,
    runs_seen: usize,
}

/// A row of a visit whose people are in different passes. The path is made once all passes have been merged.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SharedRow {
    visit: (u64, u64),
    position: u32,
    code: u32,
    is_anchor: bool,
    /// Whether the row's pass found a row of the visit in the range.
    is_kept: bool,
}

/// Numbers the steps of one table: its pages from 1 on, and then its events.
struct TableSteps<'a> {
    table: &'a Table,
    first_event: u32,
}

impl Journeys {
    pub async fn commonest(&self, detail: &mut DetailSnapshot, wanted: usize) -> Result<CommonestPaths> {
        let mut parts = 1;
        'restart: while parts <= MAX_PARTS {
            let (count, mut commonest) = (parts, CommonestPaths::default());
            for part in (0..count).map(move |number| Part { journeys: self.clone(), number, count }) {
                let found = aggregate(detail, part.clone()).await?;
                if let Some(factor) = found.overflow {
                    parts = (count as f64 * factor.max(2.0)).ceil() as u64;
                    continue 'restart;
                }
                let add = move || commonest.with(&part.with_shared_visits(found), wanted);
                commonest = detail.run_blocking(add).await?;
            }
            return Ok(commonest);
        }
        Err(too_large())
    }
}

fn too_large() -> Error {
    Code::QueryTooLarge
        .because("there are too many different paths: add a filter, or ask for fewer `steps` or a shorter range")
}

impl CommonestPaths {
    fn with(mut self, counts: &PathCounts, wanted: usize) -> Result<Self> {
        self.visits += counts.total_visits();
        self.paths.extend(counts.commonest(wanted)?);
        self.paths.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        self.paths.truncate(wanted);
        check_text_size(self.paths.iter().flat_map(|(path, _)| path).map(String::len).sum())?;
        Ok(self)
    }
}

impl Part {
    #[inline]
    fn has<'a>(&self, steps: impl Iterator<Item = Step<'a>>) -> bool {
        let hash = |so_far: u64, step: Step| FixedState::with_seed(0).hash_one((so_far, step));
        self.count == 1 || steps.fold(0, hash) % self.count == self.number
    }

    fn with_shared_visits(&self, Found { mut counts, mut shared_rows, .. }: Found) -> PathCounts {
        shared_rows.sort_unstable();
        for rows in shared_rows.chunk_by(|a, b| a.visit == b.visit).filter(|rows| rows.iter().any(|row| row.is_kept)) {
            let path = self.journeys.shape.path(rows.iter().map(|row| (row.code, row.is_anchor)));
            if let Some(path) = path.filter(|path| self.has(counts.steps(path))) {
                counts.add(path, 1);
            }
        }
        counts
    }

    fn add_visits(&self, scanner: &mut Scanner, view: &View) {
        let (table, segments, steps) = (view.table, &view.partition.segments, TableSteps::of(view.table));
        let anchors = self.journeys.anchor.as_ref().map(|anchor| {
            mapped(&goals_by_row::<u8>(table, std::slice::from_ref(anchor), &view.criteria.memo), |goals| goals != 0)
        });
        let is_anchor = |row: usize| anchors.as_ref().is_none_or(|anchors| anchors[row]);
        let run_of = |span: &RowSpan| segments.run(span.segment());

        let mut selection = Selection::by_filters(view);
        if let Some(anchors) = &anchors {
            selection.keep_segments(&selection.in_runs_with(anchors));
        }
        // A visit needs a row in the range, but its path goes on outside it.
        let (spans, is_cut) = (selection.spans(false), selection.keep_range());
        let mut is_kept = vec![!is_cut; table.run_count()];
        if is_cut {
            selection.spans(false).iter().for_each(|span| is_kept[run_of(span)] = true);
        }

        let Found { counts, shared_rows, .. } = &mut scanner.found;
        let mut own_codes = scanner.own_codes.of(steps.code_space());
        let mut own_code = |counts: &mut PathCounts, code: u32| {
            own_codes.get(code, || if code == 0 { 0 } else { counts.code_of(steps.step(code)) })
        };
        for spans in spans.chunk_by(|a, b| run_of(a) == run_of(b)) {
            let (run, rows) = (run_of(&spans[0]), spans.iter().flat_map(|span| span.rows()));
            if !scanner.is_only_pass && has_several_people(view, spans[0].segment()) {
                let Some(visit) = view.visit_id(run) else { continue };
                shared_rows.extend(rows.map(|row| SharedRow {
                    visit,
                    position: (row - table.rows_of(run).start) as u32,
                    code: own_code(counts, steps.code(row)),
                    is_anchor: is_anchor(row),
                    is_kept: is_kept[run],
                }));
            } else if is_kept[run]
                && let Some(path) = self.journeys.shape.path(rows.map(|row| (steps.code(row), is_anchor(row))))
                && table.visit(run).is_some()
                && self.has(steps.of_path(path))
            {
                let path = path.map(|code| own_code(counts, code));
                counts.add(path, 1);
            }
        }
    }
}

fn has_several_people(view: &View, segment: usize) -> bool {
    let segments = &view.partition.segments;
    let is_same_run = |other: &usize| segments.run(*other) == segments.run(segment);
    let is_other_person = |other: usize| segments.person(other) != segments.person(segment);
    let (before, after): (Range<usize>, Range<usize>) = (0..segment, segment..segments.count());
    before.rev().take_while(is_same_run).chain(after.take_while(is_same_run)).any(is_other_person)
}

impl Aggregation for Part {
    type State = Scanner;
    type Output = Found;

    fn criteria(&self) -> &Criteria {
        &self.journeys.criteria
    }

    fn dimensions(&self) -> &[QueryDimension] {
        &[]
    }

    fn joins(&self) -> Joins {
        Joins::Runs
    }

    fn with_columns(&self, columns: Columns) -> Columns {
        columns.with(QueryDimension::Goal(Vec::new()).columns())
    }

    fn state(&self, pass: &Pass) -> Scanner {
        let (max_bytes, is_only_pass) = (MAX_BYTES / pass.threads, pass.people == Shard::ALL);
        Scanner {
            found: Found::default(),
            own_codes: CodeIds::default(),
            max_bytes,
            is_only_pass,
            runs_counted: 0,
            runs_seen: 0,
        }
    }

    /// Once the budget is full, this only finds out how much is left. `Break` would ask for more passes over people.
    fn scan(&self, scanner: &mut Scanner, view: &View) -> Result<ControlFlow<()>> {
        scanner.runs_seen += view.table.run_count();
        if scanner.found.counts.bytes() <= scanner.max_bytes {
            scanner.runs_counted = scanner.runs_seen;
            self.add_visits(scanner, view);
        }
        scanner.found.check_shared_rows()?;
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, output: &mut Found, scanners: Vec<Scanner>, _: &Pass) -> Result<()> {
        for Scanner { found, max_bytes, runs_counted, runs_seen, .. } in scanners {
            if runs_counted < runs_seen {
                let bytes_needed = found.counts.bytes() as f64 * runs_seen as f64 / runs_counted as f64;
                output.note_overflow(bytes_needed / max_bytes as f64);
            } else if output.counts.bytes() > MAX_BYTES {
                output.note_overflow(2.0);
            }
            if output.overflow.is_none() {
                output.absorb(found)?;
            }
        }
        Ok(())
    }
}

impl Found {
    fn note_overflow(&mut self, factor: f64) {
        *self = Self { overflow: Some(self.overflow.unwrap_or(0.0).max(factor)), ..Self::default() };
    }

    fn absorb(&mut self, mut other: Self) -> Result<()> {
        if other.counts.bytes() > self.counts.bytes() {
            std::mem::swap(self, &mut other);
        }
        for row in other.shared_rows {
            self.shared_rows.push(SharedRow { code: self.counts.code_of(other.counts.step(row.code)), ..row });
        }
        self.counts.absorb(&other.counts);
        self.check_shared_rows()
    }

    fn check_shared_rows(&self) -> Result<()> {
        if size_of_val(&self.shared_rows[..]) > MAX_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

impl<'a> TableSteps<'a> {
    fn of(table: &'a Table) -> Self {
        Self { table, first_event: table.texts(Dimension::Page).dictionary.code_count() as u32 + 1 }
    }

    fn code_space(&self) -> CodeSpace {
        let pages = DimensionColumn::stored(self.table.texts(Dimension::Page)).code_space();
        let count = self.first_event as usize + self.table.texts(Dimension::Event).dictionary.code_count();
        CodeSpace { key: pages.key, shared_count: 1 + pages.shared_count, count }
    }

    #[inline]
    fn code(&self, row: usize) -> u32 {
        match self.table.texts(Dimension::Event).code(row) {
            0 => 1 + self.table.texts(Dimension::Page).code(row),
            event => self.first_event + event,
        }
    }

    fn step(&self, code: u32) -> Step<'a> {
        match code.checked_sub(self.first_event) {
            Some(event) => Step::Event(self.table.texts(Dimension::Event).dictionary.value(event)),
            None => Step::Page(self.table.texts(Dimension::Page).dictionary.value(code - 1)),
        }
    }

    fn of_path(&self, path: Path) -> impl Iterator<Item = Step<'a>> {
        path.into_iter().take_while(|code| *code != 0).map(|code| self.step(code))
    }
}
