//! Reads and writes a site's figures by whole days, for importing Plausible's daily totals.

use std::collections::BTreeMap;

use super::{ImportTransaction, PreparedBatch};
use crate::error::Result;
use crate::imported::{Imported, SeriesSet, TOTALS};
use crate::ledger::{Figures, Series, Sketch, Status, Tally, tallies};
use crate::time::{Range, Step};
use crate::{channel, series};

/// The figures of a day's traffic, or of one value of a top list.
pub struct DayTotal {
    pub series: Series,
    pub day: i64,
    pub key: String,
    pub count: i64,
    pub visitors: i64,
}

/// What a site has already saved for one day.
#[derive(Clone, Copy, Default)]
pub struct DayState {
    /// Whether the day has any page view, event or imported list.
    pub has_figures: bool,
    /// The series for which the day has imported totals.
    pub imported: SeriesSet,
    pub page_views: i64,
}

impl ImportTransaction<'_> {
    /// The saved state of each day, keyed by the day's start. Empty days may be missing.
    pub async fn day_states(&mut self, days: Range) -> Result<BTreeMap<i64, DayState>> {
        let (transaction, site) = (&mut self.postgres, self.site);
        let mut states: BTreeMap<i64, DayState> = BTreeMap::new();
        let events = channel::EVENTS.intake_key(Status::Counted);
        for tally in tallies::select_current(transaction, site, Series::INTAKE, days).await? {
            states.entry(tally.bucket).or_default().has_figures |= tally.key == events;
        }
        for tally in tallies::select_current(transaction, site, series::TRAFFIC.at(Step::Day), days).await? {
            states.entry(tally.bucket).or_default().page_views += tally.count;
        }
        let imported = Imported::read(transaction, site, days).await?;
        for day in imported.days() {
            states.entry(day).or_default().imported = imported.series_on(day);
        }
        for state in states.values_mut() {
            state.has_figures |= state.page_views > 0 || !state.imported.is_empty();
        }
        Ok(states)
    }

    /// One day's saved totals of traffic or of a top list, one for each key.
    pub async fn totals_of(&mut self, series: Series, day: i64) -> Result<Vec<DayTotal>> {
        let range = Range::around(day, Step::Day, self.site.zone);
        let mut tallies = tallies::select_current(&mut self.postgres, self.site, series.at(Step::Day), range).await?;
        tallies.sort_by(|a, b| a.key.cmp(&b.key));
        let total = |same: &[Tally]| {
            let figures = Figures::of(same)?;
            Ok(DayTotal { series, day, key: same[0].key.clone(), count: figures.count, visitors: figures.visitors() })
        };
        tallies.chunk_by(|a, b| a.key == b.key).map(total).collect()
    }

    /// Adds the totals to the saved tallies. No two totals may have the same series, day and key.
    pub async fn add_totals(&mut self, totals: impl Iterator<Item = DayTotal>, values_per_day: u32) -> Result<()> {
        let mut by_series: BTreeMap<Series, Vec<Tally>> = BTreeMap::new();
        for DayTotal { series, day, key, count, visitors } in totals {
            let tally = Tally { bucket: day, key, count, sketches: [Some(Sketch::imported(visitors)), None] };
            if series != series::TRAFFIC {
                by_series.entry(series).or_default().push(tally);
                continue;
            }
            // Traffic is normally tallied by the hour. A daily total has no hours, so it goes only into the roll-ups.
            for &step in series.rollups() {
                let rolled_up = Tally { bucket: step.floor(day, self.site.zone), ..tally.clone() };
                by_series.entry(series.at(step)).or_default().push(rolled_up);
            }
        }
        self.merge(PreparedBatch::of_tallies(by_series.into_iter().collect(), Some(values_per_day))).await
    }

    /// Records which series each day now has imported totals for. `days` holds only the series that are new to a day.
    pub async fn mark_imported(&mut self, days: &BTreeMap<i64, SeriesSet>) -> Result<()> {
        let marker = |(day, series): (&i64, &SeriesSet)| Tally {
            bucket: *day,
            key: TOTALS.to_owned(),
            count: series.0,
            sketches: [None, None],
        };
        self.merge(PreparedBatch::of_tallies(vec![(series::IMPORTED, days.iter().map(marker).collect())], None)).await
    }
}
