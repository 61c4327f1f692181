//! Another tool's daily totals, straight into Postgres.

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

/// What a site already has of a day.
#[derive(Clone, Copy, Default)]
pub struct DayState {
    /// Whether it has any page view, event or imported list.
    pub has_figures: bool,
    pub imported: SeriesSet,
    pub page_views: i64,
}

impl ImportTransaction<'_> {
    /// By the days' starts, as far as they are saved. Days with nothing may be left out.
    pub async fn day_states(&mut self, days: Range) -> Result<BTreeMap<i64, DayState>> {
        let (transaction, site) = (&mut self.postgres, self.site);
        let mut states: BTreeMap<i64, DayState> = BTreeMap::new();
        let events = channel::EVENTS.intake_key(Status::Counted);
        for tally in tallies::select_owned(transaction, site, Series::INTAKE, days).await? {
            states.entry(tally.bucket).or_default().has_figures |= tally.key == events;
        }
        for tally in tallies::select_owned(transaction, site, series::TRAFFIC.at(Step::Day), days).await? {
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

    /// What is saved of traffic or of a top list on one day.
    pub async fn totals_of(&mut self, series: Series, day: i64) -> Result<Vec<DayTotal>> {
        let range = Range::around(day, Step::Day, self.site.zone);
        let mut tallies = tallies::select_owned(&mut self.postgres, self.site, series.at(Step::Day), range).await?;
        tallies.sort_by(|a, b| a.key.cmp(&b.key));
        let total = |same: &[Tally]| {
            let figures = Figures::of(same)?;
            Ok(DayTotal { series, day, key: same[0].key.clone(), count: figures.count, visitors: figures.visitors() })
        };
        tallies.chunk_by(|a, b| a.key == b.key).map(total).collect()
    }

    /// No two may have the same series, day and key.
    pub async fn add_totals(&mut self, totals: impl Iterator<Item = DayTotal>, values_per_day: u32) -> Result<()> {
        let mut by_series: BTreeMap<Series, Vec<Tally>> = BTreeMap::new();
        for DayTotal { series, day, key, count, visitors } in totals {
            let tally = Tally { bucket: day, key, count, sketches: [Some(Sketch::imported(visitors)), None] };
            if series != series::TRAFFIC {
                by_series.entry(series).or_default().push(tally);
                continue;
            }
            // Traffic is tallied by the hour, and of these there are only its roll-ups.
            for &step in series.rollups() {
                let rolled_up = Tally { bucket: step.floor(day, self.site.zone), ..tally.clone() };
                by_series.entry(series.at(step)).or_default().push(rolled_up);
            }
        }
        self.merge(PreparedBatch::of_tallies(by_series.into_iter().collect(), Some(values_per_day))).await
    }

    /// Notes, for each day's start, the series that it has gained.
    pub async fn mark_imported(&mut self, days: &BTreeMap<i64, SeriesSet>) -> Result<()> {
        let note = |(day, series): (&i64, &SeriesSet)| Tally {
            bucket: *day,
            key: TOTALS.to_owned(),
            count: series.0,
            sketches: [None, None],
        };
        self.merge(PreparedBatch::of_tallies(vec![(series::IMPORTED, days.iter().map(note).collect())], None)).await
    }
}
