//! Rows of one date in memory, as columns.

use std::ops::Range;

use chrono::{NaiveDate, NaiveTime};

use super::senders::Senders;
use super::shard::Shard;
use super::text_column::TextColumn;
use crate::record::Dimension;
use crate::time::DAY;

/// A table's size in rows grows by 1 for this many bytes of text, and for this many properties.
const TEXT_BYTES_PER_ROW: usize = 32;
const PROPERTIES_PER_ROW: usize = 4;
/// Stands for an amount of 0, because a stored 0 means no amount. No real amount is this low.
const EXPLICIT_ZERO: i64 = i64::MIN;

/// Rows are sorted by visitor, time and arrival, so a visit is a run of rows.
///
/// A column is empty if the reader did not ask for it, or if no row has a value.
#[derive(Debug, Default, PartialEq)]
pub struct Table {
    /// The first row of each visit, and then the number of rows.
    pub first_rows: Vec<u32>,
    /// Each visit's pseudonym.
    pub visitors: Vec<u64>,
    /// For each visit, the [time](Table::time) of its first row.
    pub(super) starts: Vec<u32>,
    /// A running sum of the pauses within visits, which wraps around. It starts with 0, and has an entry for each row
    /// that is not the first of a visit. Unlike a time for each row, it can be decoded without a branch.
    pub(super) elapsed: Vec<u32>,
    /// Each row's amount, in ten-thousandths. 0 means none, and [`EXPLICIT_ZERO`] means 0.
    pub(super) amounts: Vec<i64>,
    pub properties: Properties,
    pub(super) senders: Senders,
    /// Indexed by dimension. A column has a code for each row or for each visit: see [`Dimension::is_per_row`].
    pub(super) texts: [TextColumn; Dimension::ALL.len()],
}

/// The properties of all rows, one after another.
#[derive(Debug, Default, PartialEq)]
pub struct Properties {
    /// The row of each property, in rising order.
    pub rows: Vec<u32>,
    pub names: TextColumn,
    pub values: TextColumn,
}

impl Properties {
    /// The positions of the properties that belong to these rows.
    pub fn positions_of(&self, rows: Range<usize>) -> Range<usize> {
        let first_of = |row: usize| self.rows.partition_point(|of| (*of as usize) < row);
        first_of(rows.start)..first_of(rows.end)
    }
}

impl Table {
    /// The Unix time in milliseconds from which a date's times count. It is before the date starts in any zone.
    pub fn origin(date: NaiveDate) -> i64 {
        (date.and_time(NaiveTime::MIN).and_utc().timestamp() - DAY) * 1000
    }

    pub fn texts(&self, dimension: Dimension) -> &TextColumn {
        &self.texts[dimension as usize]
    }

    pub fn visit_count(&self) -> usize {
        self.first_rows.len().saturating_sub(1)
    }

    pub fn row_count(&self) -> usize {
        self.first_rows.last().map_or(0, |count| *count as usize)
    }

    pub fn rows_of(&self, visit: usize) -> Range<usize> {
        self.first_rows[visit] as usize..self.first_rows[visit + 1] as usize
    }

    /// A row's time, in milliseconds since the [origin](Table::origin). The row must belong to the visit.
    #[inline]
    pub fn time(&self, visit: usize, row: usize) -> u32 {
        let first_row = self.first_rows[visit] as usize;
        // `elapsed` has no entry for the first row of each visit, hence `- visit`.
        self.starts[visit] + self.elapsed[row - visit].wrapping_sub(self.elapsed[first_row - visit])
    }

    /// In ten-thousandths.
    pub fn amount(&self, row: usize) -> Option<i64> {
        amount_of(*self.amounts.get(row)?)
    }

    /// `None` if the table has no amounts.
    #[inline]
    pub fn sum_of_amounts(&self, rows: Range<usize>) -> Option<i128> {
        Some(self.amounts.get(rows)?.iter().map(|stored| i128::from(amount_of(*stored).unwrap_or(0))).sum())
    }

    pub fn has_times(&self) -> bool {
        !self.starts.is_empty()
    }

    pub fn is_page_view(&self, row: usize) -> bool {
        self.texts(Dimension::Event).code(row) == 0
    }

    pub fn page_views_among(&self, rows: Range<usize>) -> usize {
        match self.texts(Dimension::Event).codes.get(rows.clone()) {
            Some(events) => events.iter().filter(|event| **event == 0).count(),
            None => rows.len(),
        }
    }

    /// The visits whose pseudonym is in the shard. Except for [`Shard::ALL`], this needs the column of visitors.
    pub(super) fn visits_in(&self, shard: Shard) -> Range<usize> {
        if shard == Shard::ALL {
            return 0..self.visit_count();
        }
        let start = self.visitors.partition_point(|visitor| *visitor < shard.first());
        start..self.visitors.partition_point(|visitor| *visitor <= shard.last())
    }

    /// The table's size in memory, counted in plain rows. Postgres stores it as `weight`.
    pub(super) fn size_in_rows(&self) -> i64 {
        let of_senders = self.senders.texts.iter().map(|(_, texts)| texts);
        let all_texts = self.texts.iter().chain(of_senders).chain([&self.properties.names, &self.properties.values]);
        size_in_rows(
            self.row_count(),
            self.properties.rows.len(),
            all_texts.map(|texts| texts.dictionary.text.len()).sum(),
        )
    }
}

pub(super) fn stored_amount(amount: Option<i64>) -> i64 {
    amount.map_or(0, |amount| if amount == 0 { EXPLICIT_ZERO } else { amount })
}

#[inline]
pub(super) fn amount_of(stored: i64) -> Option<i64> {
    (stored != 0).then_some(if stored == EXPLICIT_ZERO { 0 } else { stored })
}

pub(super) fn size_in_rows(rows: usize, properties: usize, text_bytes: usize) -> i64 {
    (rows + properties / PROPERTIES_PER_ROW + text_bytes / TEXT_BYTES_PER_ROW) as i64
}
