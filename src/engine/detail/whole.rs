//! All of a site's saved detail, a table at a time, with every visit in one piece.

use chrono::NaiveDate;

use super::pieces::{Plan, combine, plans};
use super::{Cell, Columns, Table, chunks};
use crate::engine::Snapshot;
use crate::error::Result;

/// The rows that some visitors have on one date.
pub struct Part {
    pub date: NaiveDate,
    plan: Plan,
}

impl Snapshot {
    /// In order of date.
    pub async fn parts_of_detail(&mut self, first_kept: NaiveDate) -> Result<Vec<Part>> {
        let last = NaiveDate::from_ymd_opt(9999, 12, 31).unwrap_or_default();
        let chunks = chunks::list(&mut self.transaction, self.site.id, &(first_kept..=last)).await?;
        let mut parts = Vec::new();
        for day in chunks.chunk_by(|a, b| a.date == b.date) {
            parts.extend(plans(day, Cell::ALL).into_iter().map(|plan| Part { date: day[0].date, plan }));
        }
        Ok(parts)
    }

    pub async fn table_of(&mut self, part: &Part) -> Result<Table> {
        let Plan { cell, chunks } = &part.plan;
        Ok(combine(&mut self.transaction, chunks, None, &[*cell], &Columns::all()).await?.remove(0))
    }
}
