//! Reads another counter's export into a total for each article.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::ensure;

use super::columns::{ArticleColumn, Columns};
use super::export::Export;
use super::pages::ArticleResolver;
use crate::articles::ArticleBase;
use crate::catalog::sites::{MAX_BASE, Settings};
use crate::cli::terminal::eprintln;
use crate::spreadsheet::Row;
use crate::text;

const PROBLEMS_SHOWN: u64 = 20;
const PROBLEM_BYTES: usize = 1000;
/// What Google Analytics writes in place of a page.
const NO_PAGE: [&str; 2] = ["(not set)", "(other)"];
/// What databases write for null.
const NULLS: [&str; 4] = ["", "NULL", "null", "\\N"];
/// The start of 1990 as a Unix time. A larger value in the column `time` is taken for a timestamp, not a number of
/// views.
const MAX_TIMES_VIEWED: u64 = 631_152_000;

#[derive(Clone, Copy, Default)]
pub struct Total {
    views: u64,
    pv: u64,
    /// Whether any row had its own `views`, and its own `pv`. A row that lacks one borrows the other.
    has_views: bool,
    has_pv: bool,
}

impl Total {
    pub fn base(self) -> ArticleBase {
        ArticleBase { views: self.has_views.then_some(self.views), pv: self.has_pv.then_some(self.pv) }
    }
}

/// Returns each article's total. Rows whose URLs resolve to the same article are added up.
pub fn read(file: &Path, settings: &Settings, ignored_params: &[String]) -> anyhow::Result<BTreeMap<String, Total>> {
    let export = Export::open(file)?;
    let mut reader = Reader {
        columns: Columns::find(export.header())?,
        export,
        resolver: ArticleResolver::new(settings, ignored_params),
        totals: BTreeMap::new(),
        seen: HashMap::new(),
    };
    let unit = reader.export.warnings().unit;
    let mut problems = 0;
    while let Some(Row { line, cells }) = reader.export.next_row()? {
        if let Err(problem) = cells.and_then(|cells| reader.add(line, &cells)) {
            problems += 1;
            if problems <= PROBLEMS_SHOWN {
                eprintln!("{unit} {line}: {}", text::printable(text::truncate(&problem, PROBLEM_BYTES)));
            }
        }
    }
    ensure!(
        problems <= PROBLEMS_SHOWN,
        "nothing was imported; correct the rows named above, and {} more",
        problems - PROBLEMS_SHOWN
    );
    ensure!(problems == 0, "nothing was imported; correct the rows named above");
    eprintln!("{}", reader.columns.describe(reader.export.header()));
    reader.export.warnings().lines().for_each(|warning| eprintln!("{warning}"));
    Ok(reader.totals)
}

struct Reader<'a> {
    export: Export,
    columns: Columns,
    resolver: ArticleResolver<'a>,
    totals: BTreeMap<String, Total>,
    /// The rows read so far, keyed by their breakdown cells and article cell, to detect repeated rows.
    seen: HashMap<Vec<String>, Seen>,
}

struct Seen {
    line: u64,
    /// What the rows with this key have added to the article's `pv`.
    pv: u64,
}

impl Reader<'_> {
    fn add(&mut self, line: u64, cells: &[String]) -> Result<(), String> {
        if let Some(warning) = self.reason_to_leave_out(cells) {
            self.export.warnings().add(line, warning);
            return Ok(());
        }
        let name = &cells[self.columns.article];
        let numbers = self.numbers(line, cells)?;
        let article = self.resolver.article(name, self.columns.kind)?;
        if self.columns.kind == ArticleColumn::Id && article != self.resolver.article_of_url(name) {
            self.export.warnings().add(line, "an id was kept as written; if it is a page's path, name the column path");
        }
        let added = self.without_repeat(line, cells, numbers)?;
        let total = self.totals.entry(article).or_default();
        total.views = total.views.saturating_add(added.views);
        total.pv = total.pv.saturating_add(added.pv);
        total.has_views |= added.has_views;
        total.has_pv |= added.has_pv;
        if total.views.max(total.pv) > MAX_BASE {
            return Err(format!("a total must be at most {MAX_BASE}"));
        }
        Ok(())
    }

    fn reason_to_leave_out(&self, cells: &[String]) -> Option<&'static str> {
        let Columns { article, kind, pv, is_counter_table, .. } = self.columns;
        if kind != ArticleColumn::Id && NO_PAGE.contains(&cells[article].as_str()) {
            Some("a row that names no page was left out")
        } else if cells[0].starts_with('#') && cells[1..].iter().all(String::is_empty) {
            Some("a comment was left out")
        } else if is_counter_table && pv.is_some_and(|pv| NULLS.contains(&cells[pv].as_str())) {
            // Waline makes such a row for a page that has reactions and no views.
            Some("a page with no count was left out")
        } else {
            None
        }
    }

    /// Reads a row's `views` and `pv`. If one is missing, the other stands in for it.
    fn numbers(&mut self, line: u64, cells: &[String]) -> Result<Total, String> {
        let Columns { views, pv, is_counter_table, .. } = self.columns;
        let filled = |column: Option<usize>| column.filter(|&column| !cells[column].is_empty());
        let number = |own: Option<usize>, other: Option<usize>| {
            let column = filled(own).or(filled(other)).or(own).or(other).expect("the header lacks no column");
            let name = &self.export.header().names()[column];
            self.export.whole_number(&cells[column]).map_err(|problem| format!("{name}: {problem}"))
        };
        let numbers = Total {
            views: number(views, pv)?,
            pv: number(pv, views)?,
            has_views: filled(views).is_some(),
            has_pv: filled(pv).is_some(),
        };
        if is_counter_table && numbers.pv > MAX_TIMES_VIEWED {
            return Err(format!("time: {} looks like a Unix time; if it counts views, name the column pv", numbers.pv));
        }
        if filled(views) != views || filled(pv) != pv {
            self.export
                .warnings()
                .add(line, "an empty number stays as it is, or without a base is the row's other one");
        }
        Ok(numbers)
    }

    /// Returns what the row adds to its article. A repeated row is an error, except in a `Counter` table, where the
    /// largest row wins.
    fn without_repeat(&mut self, line: u64, cells: &[String], numbers: Total) -> Result<Total, String> {
        let Columns { article, ref breakdown, is_counter_table, .. } = self.columns;
        let key: Vec<String> = breakdown.iter().chain([&article]).map(|&column| cells[column].clone()).collect();
        let Some(seen) = self.seen.get_mut(&key) else {
            self.seen.insert(key, Seen { line, pv: numbers.pv });
            return Ok(numbers);
        };
        let warnings = self.export.warnings();
        if !is_counter_table {
            return Err(format!("{:?} is also on {} {}", cells[article], warnings.unit, seen.line));
        }
        // Two simultaneous first views make Waline create two rows. It then adds each later view to both, so their sum
        // would count those views twice.
        warnings.add(line, "of the rows with the same url, the largest was taken");
        let excess = numbers.pv.saturating_sub(seen.pv);
        seen.pv += excess;
        Ok(Total { views: excess, pv: excess, ..numbers })
    }
}
