//! Rows of one date in memory, as columns.

use std::ops::Range;

use chrono::{NaiveDate, NaiveTime};

use super::overrides::Overrides;
use super::reports::Reports;
use super::senders::Identities;
use super::shard::Shard;
use super::text_column::TextColumn;
use crate::record::{Dimension, User};
use crate::simd::{Bitmap, positions};
use crate::time::DAY;

/// A table's size in rows grows by 1 for this many bytes of text, and for this many properties.
const TEXT_BYTES_PER_ROW: usize = 32;
const PROPERTIES_PER_ROW: usize = 4;
/// A binary search for one row takes as long as marking the first rows of this many runs.
const PARTS_PER_SEARCH: usize = 24;

/// Rows are sorted by device, time and arrival, and cut into [runs](super::runs).
///
/// A column is empty if the reader did not ask for it, or if no row has a value.
#[derive(Debug, Default, PartialEq)]
pub struct Table {
    /// The first row of each run, and then the number of rows.
    pub first_rows: Vec<u32>,
    /// The pseudonym of each run's device.
    pub devices: Vec<u64>,
    /// For each run, the [time](Table::time) of its first row.
    pub(super) starts: Vec<u32>,
    /// A running sum of the pauses within runs, which wraps around. It starts with 0, and has an entry for each row
    /// that is not the first of a run. Unlike a time for each row, it can be decoded without a branch.
    pub(super) elapsed: Vec<u32>,
    /// For each run, the milliseconds that reports add after its last interactive row.
    pub(super) lengthenings: Vec<u32>,
    /// For each row, whether it is a server event or not interactive.
    pub(super) passive: Vec<bool>,
    pub amounts: Amounts,
    pub properties: Properties,
    pub(super) identities: Identities,
    pub reports: Reports,
    pub(super) overrides: Overrides,
    /// Indexed by dimension. A column has a code for each row or for each run: see [`Dimension::is_per_row`].
    pub(super) texts: [TextColumn; Dimension::ALL.len()],
    /// Whether some rows do not say who sent them.
    pub has_unknown_senders: bool,
}

/// The rows that have an amount.
#[derive(Debug, Default, PartialEq)]
pub struct Amounts {
    /// In rising order.
    pub rows: Vec<u32>,
    /// In billionths.
    pub values: Vec<i128>,
}

/// The properties of all rows, one after another.
#[derive(Debug, Default, PartialEq)]
pub struct Properties {
    /// The row of each property, in rising order.
    pub rows: Vec<u32>,
    pub names: TextColumn,
    pub values: TextColumn,
}

impl Amounts {
    pub fn of(&self, row: usize) -> Option<i128> {
        self.rows.binary_search(&(row as u32)).ok().map(|position| self.values[position])
    }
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

    pub fn run_count(&self) -> usize {
        self.first_rows.len().saturating_sub(1)
    }

    pub fn row_count(&self) -> usize {
        self.first_rows.last().map_or(0, |count| *count as usize)
    }

    /// Whether the table has neither a row nor a report.
    pub fn is_empty(&self) -> bool {
        self.row_count() == 0 && self.reports.count() == 0
    }

    #[inline]
    pub fn rows_of(&self, run: usize) -> Range<usize> {
        self.first_rows[run] as usize..self.first_rows[run + 1] as usize
    }

    /// The run of each of these rows.
    pub fn runs_of_rows(&self, rows: &[u32]) -> Vec<u32> {
        parts_of_rows(&self.first_rows, rows)
    }

    /// A row's time, in milliseconds since the [origin](Table::origin). The row must belong to the run.
    #[inline]
    pub fn time(&self, run: usize, row: usize) -> u32 {
        let first_row = self.first_rows[run] as usize;
        // `elapsed` has no entry for the first row of each run, hence `- run`.
        self.starts[run] + self.elapsed[row - run].wrapping_sub(self.elapsed[first_row - run])
    }

    pub fn has_times(&self) -> bool {
        !self.starts.is_empty()
    }

    #[inline]
    pub fn is_page_view(&self, row: usize) -> bool {
        self.texts(Dimension::Event).code(row) == 0
    }

    #[inline]
    pub fn page_views_among(&self, rows: Range<usize>) -> usize {
        match self.texts(Dimension::Event).codes.get(rows.clone()) {
            Some(events) => events.iter().filter(|event| **event == 0).count(),
            None => rows.len(),
        }
    }

    /// Gives the user that a row was sent with, for rows in rising order.
    pub fn users(&self) -> impl FnMut(usize) -> Option<User> {
        self.identities.users.cursor()
    }

    pub(super) fn has_users(&self) -> bool {
        !self.identities.users.is_empty() || !self.reports.identities.users.is_empty()
    }

    pub(super) fn has_senders(&self) -> bool {
        !self.identities.senders.is_empty() || !self.reports.identities.senders.is_empty()
    }

    pub fn has_passive_rows(&self) -> bool {
        !self.passive.is_empty()
    }

    /// For each run, whether it has no interactive row, and so is no visit.
    pub fn runs_outside_visits(&self) -> Vec<bool> {
        let mut is_outside = vec![false; self.run_count()];
        let mut runs = self.runs_of_rows(&positions(&self.passive));
        runs.dedup();
        runs.into_iter().for_each(|run| is_outside[run as usize] = self.visit(run as usize).is_none());
        is_outside
    }

    #[inline]
    pub fn is_interactive(&self, row: usize) -> bool {
        self.passive.get(row) != Some(&true)
    }

    /// The first and the last interactive row of a run. `None` if the run is no visit.
    #[inline]
    pub fn visit(&self, run: usize) -> Option<(usize, usize)> {
        let rows = self.rows_of(run);
        let Some(passive) = self.passive.get(rows.clone()) else { return Some((rows.start, rows.end - 1)) };
        let (first, last) = (passive.iter().position(|is| !is)?, passive.iter().rposition(|is| !is)?);
        Some((rows.start + first, rows.start + last))
    }

    /// The [time](Table::time) at which a visit ends, given its last interactive row.
    #[inline]
    pub fn end_of_visit(&self, run: usize, last_row: usize) -> u32 {
        self.time(run, last_row) + self.lengthenings.get(run).copied().unwrap_or(0)
    }

    /// The row that gives a run its dimensions.
    pub(super) fn leading_row(&self, run: usize) -> usize {
        self.visit(run).map_or(self.first_rows[run] as usize, |(first, _)| first)
    }

    /// The runs whose device is in the shard. Except for [`Shard::ALL`], this needs the column of devices.
    pub(super) fn runs_in(&self, shard: Shard) -> Range<usize> {
        if shard == Shard::ALL {
            return 0..self.run_count();
        }
        self.runs_between(shard.first(), shard.last())
    }

    pub fn runs_of(&self, device: u64) -> Range<usize> {
        self.runs_between(device, device)
    }

    /// The runs of those of these devices that can be in the table. The devices must be in rising order.
    pub(super) fn runs_of_each(&self, devices: &[u64]) -> impl Iterator<Item = Range<usize>> {
        let start = devices.partition_point(|device| Some(device) < self.devices.first());
        let in_reach = devices[start..].iter().take_while(|device| Some(*device) <= self.devices.last());
        in_reach.map(|device| self.runs_of(*device))
    }

    fn runs_between(&self, first_device: u64, last_device: u64) -> Range<usize> {
        let start = self.devices.partition_point(|device| *device < first_device);
        start..self.devices.partition_point(|device| *device <= last_device)
    }

    pub(super) fn row_count_of(&self, device: u64) -> usize {
        let runs = self.runs_of(device);
        (self.first_rows[runs.end] - self.first_rows[runs.start]) as usize
    }

    /// The [time](Table::time) of a run's last row.
    pub fn last_time(&self, run: usize) -> u32 {
        self.time(run, self.rows_of(run).end - 1)
    }

    /// The devices of this shard that have a row or a report, with repeats.
    pub(super) fn devices_in(&self, shard: Shard) -> impl Iterator<Item = u64> {
        let of_orphans = self.reports.orphan_devices.iter().filter(move |device| shard.has(**device));
        self.devices[self.runs_in(shard)].iter().chain(of_orphans).copied()
    }

    /// The narrowest shard that has all of the table's devices.
    pub(super) fn narrowest_shard(&self) -> Shard {
        let devices = || self.devices.iter().chain(&self.reports.orphan_devices).copied();
        Shard::around(devices().min().unwrap_or(0), devices().max().unwrap_or(u64::MAX))
    }

    /// The table's size in memory, counted in plain rows. Postgres stores it as `weight`.
    pub(super) fn size_in_rows(&self) -> i64 {
        let of_overrides = self.overrides.texts.iter().map(|(_, texts)| texts);
        let others = [&self.properties.names, &self.properties.values, &self.reports.orphan_pages];
        size_in_rows(
            self.row_count() + self.reports.count(),
            self.properties.rows.len(),
            self.texts.iter().chain(of_overrides).chain(others).map(|texts| texts.dictionary.text.len()).sum(),
        )
    }
}

/// The run or segment of each of these rows, given the first row of each and then the number of rows.
pub(super) fn parts_of_rows(first_rows: &[u32], rows: &[u32]) -> Vec<u32> {
    if rows.len() * PARTS_PER_SEARCH < first_rows.len() {
        return rows.iter().map(|row| first_rows.partition_point(|first| first <= row) as u32 - 1).collect();
    }
    let mut is_last = vec![false; first_rows[first_rows.len() - 1] as usize];
    first_rows[1..].iter().for_each(|next| is_last[*next as usize - 1] = true);
    Bitmap::of(&is_last).ranks(rows, |row| row)
}

pub(super) fn size_in_rows(rows: usize, properties: usize, text_bytes: usize) -> i64 {
    (rows + properties / PROPERTIES_PER_ROW + text_bytes / TEXT_BYTES_PER_ROW) as i64
}
