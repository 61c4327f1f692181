//! Tracks the days that were imported from another tool, which cannot answer every query.
//!
//! These days are marked by tallies of [`series::IMPORTED`], so purges, backups and exports need nothing extra.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Code, Result};
use crate::ledger::{Increment, Series, SiteRef, Snapshot, Tally, tallies};
use crate::record::Dimension;
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, Step, Zone, date_of};

/// The key that marks a day with only daily totals. The tally's count holds the bits of a [`SeriesSet`]. Counts add up,
/// so a later import must add only bits that are not yet set.
pub const TOTALS: &str = "totals";
/// The key that marks page views whose addresses are unknown. It is tallied by day and by hour.
const WITHOUT_ADDRESSES: &str = "without_addresses";

/// A set of series, out of traffic and the top lists. Bit 0 is traffic, and the dimensions follow in order of code.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SeriesSet(pub i64);

const _: () = assert!(Dimension::ALL.len() < i64::BITS as usize - 1, "each dimension needs a bit of a `SeriesSet`");

/// The imported days of a range.
pub struct Imported {
    zone: Zone,
    /// The days that have only daily totals, and the series that those totals cover.
    totals: BTreeMap<i64, SeriesSet>,
    without_addresses: BTreeSet<i64>,
}

impl SeriesSet {
    pub fn contains(self, series: Series) -> bool {
        self.0 & Self::bit(series) != 0
    }

    pub fn insert(&mut self, series: Series) {
        self.0 |= Self::bit(series);
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn bit(series: Series) -> i64 {
        series::dimension_of(series).map_or(1, |dimension| 2 << dimension as u8)
    }
}

impl Imported {
    /// Reads which of the days that the range touches were imported.
    pub async fn of(snapshot: &mut Snapshot, range: Range) -> Result<Self> {
        let (site, days) = (snapshot.site, days_of(range, snapshot.site.zone));
        if days == Range::ALL {
            // The versions of all days would take longer to read than the few imported ones.
            return Self::read(&mut snapshot.transaction, site, days).await;
        }
        let cached = snapshot.cached(series::IMPORTED, days).await?;
        let load = tallies::select_current(&mut snapshot.transaction, site, series::IMPORTED, days);
        Ok(Self::from_tallies(&cached.get_or_load((), load).await?, site.zone))
    }

    /// The starts of the hours that have page views without addresses.
    pub async fn hours_without_addresses(snapshot: &mut Snapshot, range: Range) -> Result<BTreeSet<i64>> {
        let hours = snapshot.tallies(series::IMPORTED.at(Step::Hour), range).await?;
        Ok(hours.iter().map(|hour| hour.bucket).collect())
    }

    pub async fn read(transaction: &mut Transaction, site: SiteRef, range: Range) -> Result<Self> {
        let tallies = tallies::select_current(transaction, site, series::IMPORTED, days_of(range, site.zone)).await?;
        Ok(Self::from_tallies(&tallies, site.zone))
    }

    fn from_tallies(tallies: &[Tally], zone: Zone) -> Self {
        let mut imported = Self { zone, totals: BTreeMap::new(), without_addresses: BTreeSet::new() };
        for Tally { bucket, key, count, .. } in tallies {
            match key.as_str() {
                TOTALS => imported.totals.entry(*bucket).or_default().0 |= count,
                _ => _ = imported.without_addresses.insert(*bucket),
            }
        }
        imported
    }

    /// The extra increments that mark an imported page view without an address.
    pub fn increments_without_address(at: i64, zone: Zone) -> [Increment; 2] {
        [Step::Hour, Step::Day]
            .map(|step| Increment::new(series::IMPORTED.at(step), step.floor(at, zone), WITHOUT_ADDRESSES))
    }

    /// The starts of the days that have only daily totals.
    pub fn days(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.totals.keys().copied()
    }

    /// The series that have imported totals on the day that starts at `day`.
    pub fn series_on(&self, day: i64) -> SeriesSet {
        self.totals.get(&day).copied().unwrap_or_default()
    }

    pub fn has_totals_in(&self, days: Range) -> bool {
        self.totals.range(days.from..days.to).next().is_some()
    }

    pub fn knows_addresses_in(&self, days: Range) -> bool {
        !self.has_totals_in(days) && self.without_addresses.range(days.from..days.to).next().is_none()
    }

    /// Fails if any day's imported totals lack the series. Articles are counted apart from traffic, so they always
    /// pass.
    pub fn require(&self, series: Series) -> Result<()> {
        let name = series::dimension_of(series).map_or("page views and visitors", Dimension::name);
        match self.totals.iter().rfind(|(_, known)| series != series::ARTICLES && !known.contains(series)) {
            Some((day, _)) => self.refuse(*day, &format!("the export had no figures of {name}")),
            None => Ok(()),
        }
    }

    /// Fails if any day has only totals. `finer` is what was asked for, such as `hours`.
    pub fn require_more_than_totals(&self, finer: &str) -> Result<()> {
        match self.days().next_back() {
            Some(day) => self.refuse(day, &format!("daily totals have no {finer}")),
            None => Ok(()),
        }
    }

    fn refuse(&self, day: i64, cause: &str) -> Result<()> {
        let date = date_of(day, self.zone);
        Err(Code::ResolutionUnavailable
            .because(format!("{date} was imported from another tool, and {cause}: ask from a later date on")))
    }
}

/// The whole days that the range touches.
fn days_of(range: Range, zone: Zone) -> Range {
    match range {
        Range::ALL => range,
        Range { from, to } => Range { from: Step::Day.floor(from, zone), to: Step::Day.ceil(to, zone) },
    }
}
