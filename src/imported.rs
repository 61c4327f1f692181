//! Days whose figures came from another tool, and so cannot answer all that counted days can.
//!
//! They are noted as tallies of [`Series::IMPORTED`], which purges, backups and exports treat like any.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::{Dimension, Series, SiteId, SiteRef, Snapshot, Tally, Increment, stored};
use crate::error::{Code, Result};
use crate::stores::Transaction;
use crate::time::{Range, Step, Zone, date_of};

/// Its count holds the bits of a [`SeriesSet`]. A later import adds only bits that it lacks.
pub(super) const TOTALS: &str = "totals";
/// Page views whose addresses are not known. It is kept by the hour too.
const WITHOUT_ADDRESSES: &str = "without_addresses";

/// Some of traffic and the top lists. Bit 0 is traffic, and the dimensions follow by their codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SeriesSet(pub(super) i64);

/// The imported days of a range.
pub struct Imported {
    zone: Zone,
    /// The days that have only daily totals, and of which series.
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
        Dimension::of(series).map_or(1, |dimension| 2 << dimension as u8)
    }
}

impl Snapshot {
    /// Of the days that the range touches.
    pub async fn imported(&mut self, range: Range) -> Result<Imported> {
        Imported::read(&mut self.transaction, self.site, range).await
    }

    /// The starts of the hours that have page views without addresses.
    pub async fn hours_without_addresses(&mut self, range: Range) -> Result<BTreeSet<i64>> {
        let hours = self.tallies(Series::IMPORTED.at(Step::Hour), range).await?;
        Ok(hours.iter().map(|hour| hour.bucket).collect())
    }

    /// For each hour that has any, its saved page views beyond those that the hours of `part` count.
    pub async fn page_views_beside(&mut self, part: Series, range: Range) -> Result<HashMap<i64, i64>> {
        let (zone, starts) = (self.site.zone, range.stored(Step::Hour, self.site.zone));
        let query = sqlx::query_as(
            "SELECT bucket, sum(CASE WHEN series = $2 THEN count ELSE -count END)::bigint FROM tallies
             WHERE site = $1 AND series IN ($2, $3) AND step = $4 AND bucket >= $5 AND bucket < $6 GROUP BY bucket",
        );
        let query = query.bind(self.site.id).bind(Series::TRAFFIC.id).bind(part.id).bind(Step::Hour.code());
        let rows: Vec<(i64, i64)> = query.bind(starts.from).bind(starts.to).fetch_all(&mut **self.transaction).await?;
        let mut hours = HashMap::default();
        for (start, page_views) in rows.into_iter().filter(|(_, page_views)| *page_views > 0) {
            *hours.entry(Step::Hour.owner(start, zone)).or_default() += page_views;
        }
        Ok(hours)
    }
}

/// Forgets which rows and lines were imported on these days, so that they can be imported again.
pub(super) async fn forget_days(transaction: &mut Transaction, site: SiteId, days: Range) -> Result<()> {
    // An hour that was cut in UTC can reach into a day that stays, whose rows must not count again.
    let query = sqlx::query("DELETE FROM imported_rows WHERE site = $1 AND hour >= $2 AND hour + 3600 <= $3");
    query.bind(site).bind(days.from).bind(days.to).execute(&mut **transaction).await?;
    Ok(())
}

impl Imported {
    pub(super) async fn read(transaction: &mut Transaction, site: SiteRef, range: Range) -> Result<Self> {
        let zone = site.zone;
        let mut days = range;
        if range != Range::ALL {
            days = Range { from: Step::Day.floor(range.from, zone), to: Step::Day.ceil(range.to, zone) };
        }
        let mut imported = Self { zone, totals: BTreeMap::new(), without_addresses: BTreeSet::new() };
        for Tally { bucket, key, count, .. } in stored::select_owned(transaction, site, Series::IMPORTED, days).await? {
            match key.as_str() {
                TOTALS => imported.totals.entry(bucket).or_default().0 |= count,
                _ => _ = imported.without_addresses.insert(bucket),
            }
        }
        Ok(imported)
    }

    /// What an imported page view with no address touches beside its own tallies.
    pub fn increments_without_address(at: i64, zone: Zone) -> [Increment; 2] {
        [Step::Hour, Step::Day]
            .map(|step| Increment::new(Series::IMPORTED.at(step), step.floor(at, zone), WITHOUT_ADDRESSES))
    }

    /// The starts of the days that have only daily totals.
    pub fn days(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.totals.keys().copied()
    }

    /// The series of which the day that starts here has totals.
    pub fn series_on(&self, day: i64) -> SeriesSet {
        self.totals.get(&day).copied().unwrap_or_default()
    }

    pub fn has_totals_in(&self, days: Range) -> bool {
        self.totals.range(days.from..days.to).next().is_some()
    }

    pub fn knows_addresses_in(&self, days: Range) -> bool {
        !self.has_totals_in(days) && self.without_addresses.range(days.from..days.to).next().is_none()
    }

    /// Fails if a day's totals lack the series. Articles are counted apart from traffic, so they never do.
    pub fn require(&self, series: Series) -> Result<()> {
        let name = Dimension::of(series).map_or("page views and visitors", Dimension::name);
        match self.totals.iter().rfind(|(_, known)| series != Series::ARTICLES && !known.contains(series)) {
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
