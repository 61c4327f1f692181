//! Saves an export's days to Postgres, adding only what each day lacks.
//!
//! If the export has more page views than the day, every list is raised to the export's figures. Otherwise, a day that
//! the site counted itself is left alone, and any other day gains only the lists that it has not imported yet.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use foldhash::HashMap;
use indicatif::ProgressBar;

use super::staging::{Figure, StagedDays};
use super::summary::{Outcome, Summary};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::import::BATCH_ROWS;
use crate::import::transaction::{DayState, DayTotal, ImportTransaction};
use crate::imported::SeriesSet;
use crate::ledger::Series;
use crate::progress;
use crate::record::OTHER;
use crate::time::{Range, Step, start_of};

/// Kept small because the site's checkpoints must wait for each transaction.
const DAYS_PER_TRANSACTION: usize = 100;

#[derive(PartialEq, Eq, Hash)]
struct TotalKey {
    series: Series,
    day: i64,
    key: String,
}

#[derive(Default)]
struct Sums {
    count: i64,
    visitors: i64,
}

/// What a day already has of each list, by series and key. It is subtracted from the export's figures.
#[derive(Default)]
struct SavedTotals(HashMap<Series, HashMap<String, Sums>>);

struct Saver<'a> {
    site: &'a Site,
    days: &'a StagedDays,
    series: &'a [Series],
    /// Totals that are not written yet. Several rows can add to one total, because Plausible has a row for each version
    /// of a browser and each city of a country.
    sums: HashMap<TotalKey, Sums>,
    bar: ProgressBar,
}

pub async fn save(
    core: &Core,
    site: &Site,
    days: StagedDays,
    series: &[Series],
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let figures = days.runs().values().flatten().map(|run| run.figures).sum();
    let bar = progress::rows_bar("saving".to_owned(), Some(figures));
    let mut saver = Saver { site, days: &days, series, sums: HashMap::default(), bar };
    for dates in transaction_groups(&days) {
        // The export is compared with Postgres, so hits that are still in Redis must be saved first.
        core.ledger.save_all_answered(site.id).await?;
        let mut transaction = ImportTransaction::begin(&core.ledger, site.reference()).await?;
        let outcomes = saver.add_days(&mut transaction, &dates).await?;
        transaction.commit().await?;
        dates.into_iter().zip(outcomes).for_each(|(date, outcome)| summary.add(date, outcome));
    }
    Ok(())
}

/// Splits the dates into groups, one for each transaction.
fn transaction_groups(days: &StagedDays) -> Vec<Vec<NaiveDate>> {
    let (mut groups, mut figures) = (Vec::<Vec<NaiveDate>>::new(), 0);
    for (date, runs) in days.runs() {
        match groups.last_mut() {
            Some(group) if group.len() < DAYS_PER_TRANSACTION && figures < BATCH_ROWS => group.push(*date),
            _ => {
                groups.push(vec![*date]);
                figures = 0;
            }
        }
        figures += runs.iter().map(|run| run.figures).sum::<u64>();
    }
    groups
}

impl Saver<'_> {
    async fn add_days(
        &mut self,
        transaction: &mut ImportTransaction<'_>,
        dates: &[NaiveDate],
    ) -> anyhow::Result<Vec<Outcome>> {
        let zone = self.site.zone();
        let starts: Vec<i64> = dates.iter().map(|date| start_of(*date, zone)).collect();
        let states = transaction
            .day_states(Range { from: starts[0], to: Step::Day.next(starts[starts.len() - 1], zone) })
            .await?;
        let (mut new_by_day, mut outcomes) = (BTreeMap::new(), Vec::new());
        for (date, day) in dates.iter().zip(starts) {
            let state: DayState = states.get(&day).copied().unwrap_or_default();
            let exported = self.days.page_views.get(date).copied();
            let export_is_larger = exported.is_some_and(|exported| exported > state.page_views);
            let is_counted_by_site = state.page_views > 0 && state.imported.is_empty();
            let (mut selected, mut new_series, mut saved) =
                (SeriesSet::default(), SeriesSet::default(), SavedTotals::default());
            for &series in self.series {
                let is_lacking = !state.imported.contains(series);
                if !export_is_larger && (is_counted_by_site || !is_lacking) {
                    continue;
                }
                selected.insert(series);
                if is_lacking {
                    new_series.insert(series);
                }
                if state.has_figures {
                    saved.add(transaction.totals_of(series, day).await?);
                }
            }
            self.add_day(transaction, *date, day, selected, saved).await?;
            let page_views = exported.map_or(0, |exported| exported - state.page_views);
            outcomes.push(match (export_is_larger, state.page_views > 0 || !state.imported.is_empty()) {
                (_, false) => Outcome::Imported { page_views },
                (true, true) => Outcome::Raised { page_views },
                _ if is_counted_by_site => Outcome::Kept,
                _ if !new_series.is_empty() => Outcome::Completed,
                _ => Outcome::Repeated,
            });
            if !new_series.is_empty() {
                new_by_day.insert(day, new_series);
            }
        }
        self.write(transaction).await?;
        transaction.mark_imported(&new_by_day).await?;
        Ok(outcomes)
    }

    /// Adds the date's figures of the series in `selected`, less what is in `saved`. `day` is the start of the date.
    async fn add_day(
        &mut self,
        transaction: &mut ImportTransaction<'_>,
        date: NaiveDate,
        day: i64,
        selected: SeriesSet,
        mut saved: SavedTotals,
    ) -> anyhow::Result<()> {
        for run in &self.days.runs()[&date] {
            for Figure { series, key, count, visitors } in self.days.read(run)? {
                let series = *self.series.iter().find(|known| known.id == series).expect("its list was read");
                if !selected.contains(series) {
                    continue;
                }
                let Sums { count, visitors } = saved.subtract(series, &key, Sums { count, visitors });
                if count > 0 || visitors > 0 {
                    let sums = self.sums.entry(TotalKey { series, day, key }).or_default();
                    sums.count += count;
                    sums.visitors += visitors;
                }
            }
            if self.sums.len() as u64 >= BATCH_ROWS {
                self.write(transaction).await?;
            }
            self.bar.inc(run.figures);
        }
        Ok(())
    }

    async fn write(&mut self, transaction: &mut ImportTransaction<'_>) -> anyhow::Result<()> {
        let total =
            |(TotalKey { series, day, key }, Sums { count, visitors })| DayTotal { series, day, key, count, visitors };
        Ok(transaction.add_totals(self.sums.drain().map(total), self.site.settings.max_values_per_day).await?)
    }
}

impl SavedTotals {
    fn add(&mut self, totals: Vec<DayTotal>) {
        for DayTotal { series, key, count, visitors, .. } in totals {
            self.0.entry(series).or_default().insert(key, Sums { count, visitors });
        }
    }

    /// Returns the part of `figures` that the day does not have yet, and uses up the saved amount that covers the rest.
    /// A key that the day lacks may have been counted as `(other)`, so it is compared with the saved `(other)`.
    fn subtract(&mut self, series: Series, key: &str, figures: Sums) -> Sums {
        let Some(list) = self.0.get_mut(&series) else { return figures };
        let key = if list.contains_key(key) { key } else { OTHER };
        let Some(saved) = list.get_mut(key) else { return figures };
        let uncovered = |figure: i64, saved: &mut i64| {
            let covered = figure.min(*saved);
            *saved -= covered;
            figure - covered
        };
        Sums {
            count: uncovered(figures.count, &mut saved.count),
            visitors: uncovered(figures.visitors, &mut saved.visitors),
        }
    }
}
