//! The summary that an import from Plausible prints: what happened to each day of the export.

use std::collections::BTreeSet;
use std::fmt;

use chrono::NaiveDate;
use indicatif::HumanCount;

use crate::ledger::Series;
use crate::record::Dimension;
use crate::series;
use crate::text::pluralize;

/// What an import did to one day.
pub(super) enum Outcome {
    /// The day had no page views and no imported totals.
    Imported { page_views: i64 },
    /// The day had fewer page views than the export, and gained the difference.
    Raised { page_views: i64 },
    /// The day was imported before, and gained lists that it lacked.
    Completed,
    /// The day was imported before, and nothing changed.
    Repeated,
    /// The site counted at least as many page views itself, so nothing changed.
    Kept,
}

#[derive(Default)]
pub struct Summary {
    imported: Vec<NaiveDate>,
    page_views: i64,
    raised: Vec<NaiveDate>,
    raised_by: i64,
    completed: Vec<NaiveDate>,
    repeated: Vec<NaiveDate>,
    kept: Vec<NaiveDate>,
    pub(super) warnings: BTreeSet<String>,
}

impl Summary {
    pub fn has_imported(&self) -> bool {
        !self.imported.is_empty() || !self.raised.is_empty() || !self.completed.is_empty()
    }

    /// Dates must be added in order.
    pub(super) fn add(&mut self, date: NaiveDate, outcome: Outcome) {
        match outcome {
            Outcome::Raised { page_views } => {
                self.raised.push(date);
                self.raised_by += page_views;
            }
            Outcome::Imported { page_views } => {
                self.imported.push(date);
                self.page_views += page_views;
            }
            Outcome::Completed => self.completed.push(date),
            Outcome::Repeated => self.repeated.push(date),
            Outcome::Kept => self.kept.push(date),
        }
    }

    pub(super) fn warn_of_missing(&mut self, found: &[Series]) {
        let mut missing = Vec::new();
        if !found.contains(&series::TRAFFIC) {
            missing.push("the daily curve");
            self.warnings.insert("it has no daily totals, so the site's lifetime totals lack its days".to_owned());
        }
        missing
            .extend(Dimension::ranked().filter(|list| !found.contains(&series::top_list(*list))).map(Dimension::name));
        if !missing.is_empty() {
            self.warnings.insert(format!(
                "missing from the export, so reads of its days are refused for: {}",
                missing.join(", ")
            ));
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} imported", days(&self.imported))?;
        if self.page_views > 0 {
            write!(out, ", with {} page views", HumanCount(self.page_views as u64))?;
        }
        let raised = format!("had fewer page views than the export, and gained {}", HumanCount(self.raised_by as u64));
        for (dates, what) in [
            (&self.raised, raised.as_str()),
            (&self.completed, "already imported, and now given the lists that were missing"),
            (&self.repeated, "already imported"),
            (&self.kept, "left out, as the site has counted at least as many page views then"),
        ] {
            if !dates.is_empty() {
                write!(out, "\n  {} {what}", days(dates))?;
            }
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\n  {warning}"))
    }
}

fn days(dates: &[NaiveDate]) -> String {
    let number = pluralize(dates.len() as u64, "day");
    match dates {
        [] => number,
        [only] => format!("{number} ({only})"),
        [first, .., last] => format!("{number} (between {first} and {last})"),
    }
}
