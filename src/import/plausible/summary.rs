//! What became of an export's days.

use std::collections::BTreeSet;
use std::fmt;

use chrono::NaiveDate;
use indicatif::HumanCount;

use crate::engine::{Dimension, Series};
use crate::text::number_of;

pub(super) enum Outcome {
    Imported {
        page_views: i64,
        keeps_own_events: bool,
    },
    /// It was imported before, and has gained lists.
    Completed,
    Repeated,
    /// It was imported before, with other figures.
    Differs,
    HasOwnHits,
}

#[derive(Default)]
pub struct Summary {
    imported: Vec<NaiveDate>,
    page_views: i64,
    with_own_events: Vec<NaiveDate>,
    completed: Vec<NaiveDate>,
    repeated: Vec<NaiveDate>,
    differing: Vec<NaiveDate>,
    with_own_hits: Vec<NaiveDate>,
    pub(super) notices: BTreeSet<String>,
}

impl Summary {
    pub fn has_imported(&self) -> bool {
        !self.imported.is_empty() || !self.completed.is_empty()
    }

    /// Dates come in order.
    pub(super) fn note(&mut self, date: NaiveDate, outcome: Outcome) {
        match outcome {
            Outcome::Imported { page_views, keeps_own_events } => {
                if keeps_own_events {
                    self.with_own_events.push(date);
                }
                self.imported.push(date);
                self.page_views += page_views;
            }
            Outcome::Completed => self.completed.push(date),
            Outcome::Repeated => self.repeated.push(date),
            Outcome::Differs => self.differing.push(date),
            Outcome::HasOwnHits => self.with_own_hits.push(date),
        }
    }

    pub(super) fn note_missing(&mut self, found: &[Series]) {
        let mut missing = Vec::new();
        if !found.contains(&Series::TRAFFIC) {
            missing.push("the daily curve");
            self.notices.insert("it has no daily totals, so the site's lifetime totals lack its days".to_owned());
        }
        missing
            .extend(Dimension::RANKED.into_iter().filter(|list| !found.contains(&list.series())).map(Dimension::name));
        if !missing.is_empty() {
            self.notices.insert(format!(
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
        for (dates, what) in [
            (&self.with_own_events, "imported without Plausible's events, as the site has counted events then"),
            (&self.completed, "already imported, and now given the lists that were missing"),
            (&self.repeated, "already imported"),
            (&self.differing, "already imported with other figures, which stay; to take these, purge those days first"),
            (&self.with_own_hits, "left out, as the site has counted page views then"),
        ] {
            if !dates.is_empty() {
                write!(out, "\n  {} {what}", days(dates))?;
            }
        }
        self.notices.iter().try_for_each(|notice| write!(out, "\n  {notice}"))
    }
}

fn days(dates: &[NaiveDate]) -> String {
    let number = number_of(dates.len() as u64, "day");
    match dates {
        [] => number,
        [only] => format!("{number} ({only})"),
        [first, .., last] => format!("{number} (between {first} and {last})"),
    }
}
