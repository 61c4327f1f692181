//! Adds to each day the lists that it does not have yet.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use foldhash::HashMap;
use indicatif::ProgressBar;

use super::Summary;
use super::days::{Days, Figure};
use super::summary::Outcome;
use crate::bar;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::engine::{DayState, DayTotal, Direct, Series, SeriesSet};
use crate::import::PART;
use crate::time::{Range, Step, start_of};

/// A site's checkpoints wait while a transaction lasts.
const DAYS_AT_ONCE: usize = 100;

#[derive(PartialEq, Eq, Hash)]
struct Place {
    series: Series,
    day: i64,
    key: String,
}

#[derive(Default)]
struct Sums {
    count: i64,
    visitors: i64,
}

struct Saving<'a> {
    site: &'a Site,
    days: &'a Days,
    series: &'a [Series],
    /// Plausible has a row for each version of a browser and each city of a country.
    sums: HashMap<Place, Sums>,
    bar: ProgressBar,
}

pub async fn save(
    core: &Core,
    site: &Site,
    days: Days,
    series: &[Series],
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let figures = days.runs().values().flatten().map(|run| run.figures).sum();
    let bar = bar::of_rows("saving".to_owned(), Some(figures));
    let mut saving = Saving { site, days: &days, series, sums: HashMap::default(), bar };
    for dates in groups(&days) {
        // A day's own hits must be in Postgres to be seen.
        core.engine.save(site.id).await?;
        let mut direct = core.engine.direct(site.reference()).await?;
        let outcomes = saving.add_days(&mut direct, &dates).await?;
        direct.commit().await?;
        dates.into_iter().zip(outcomes).for_each(|(date, outcome)| summary.note(date, outcome));
    }
    Ok(())
}

/// The dates of each transaction.
fn groups(days: &Days) -> Vec<Vec<NaiveDate>> {
    let (mut groups, mut figures) = (Vec::<Vec<NaiveDate>>::new(), 0);
    for (date, runs) in days.runs() {
        match groups.last_mut() {
            Some(group) if group.len() < DAYS_AT_ONCE && figures < PART => group.push(*date),
            _ => {
                groups.push(vec![*date]);
                figures = 0;
            }
        }
        figures += runs.iter().map(|run| run.figures).sum::<u64>();
    }
    groups
}

impl Saving<'_> {
    async fn add_days(&mut self, direct: &mut Direct<'_>, dates: &[NaiveDate]) -> anyhow::Result<Vec<Outcome>> {
        let zone = self.site.zone();
        let starts: Vec<i64> = dates.iter().map(|date| start_of(*date, zone)).collect();
        let states =
            direct.day_states(Range { from: starts[0], to: Step::Day.next(starts[starts.len() - 1], zone) }).await?;
        let (mut gains, mut outcomes) = (BTreeMap::new(), Vec::new());
        for (date, day) in dates.iter().zip(starts) {
            let state = states.get(&day).copied().unwrap_or_default();
            let mut gained = SeriesSet::default();
            for series in self.series.iter().filter(|series| !state.has_hits && !state.imported.contains(**series)) {
                gained.insert(*series);
            }
            let page_views = self.add_day(direct, *date, day, |series| takes(state, gained, series)).await?;
            outcomes.push(match page_views {
                _ if state.imported.is_empty() && state.has_hits => Outcome::HasOwnHits,
                _ if !gained.is_empty() && !state.imported.is_empty() => Outcome::Completed,
                _ if !gained.is_empty() => Outcome::Imported {
                    page_views: page_views.filter(|_| gained.contains(Series::TRAFFIC)).unwrap_or(0),
                    keeps_own_events: state.has_events && gained.contains(Series::EVENTS),
                },
                Some(exported) if exported != state.page_views && !state.has_hits => Outcome::Differs,
                _ => Outcome::Repeated,
            });
            if !gained.is_empty() {
                gains.insert(day, gained);
            }
        }
        self.write(direct).await?;
        direct.note_imported(&gains).await?;
        Ok(outcomes)
    }

    /// Gives the page views that the export has for the day, taken or not.
    async fn add_day(
        &mut self,
        direct: &mut Direct<'_>,
        date: NaiveDate,
        day: i64,
        takes: impl Fn(Series) -> bool,
    ) -> anyhow::Result<Option<i64>> {
        let mut page_views = None;
        for run in &self.days.runs()[&date] {
            for Figure { series, key, count, visitors } in self.days.read(run)? {
                let series = *self.series.iter().find(|known| known.id == series).expect("its list was read");
                if series == Series::TRAFFIC {
                    *page_views.get_or_insert(0) += count;
                }
                if takes(series) {
                    let sums = self.sums.entry(Place { series, day, key }).or_default();
                    sums.count += count;
                    sums.visitors += visitors;
                }
            }
            if self.sums.len() as u64 >= PART {
                self.write(direct).await?;
            }
            self.bar.inc(run.figures);
        }
        Ok(page_views)
    }

    async fn write(&mut self, direct: &mut Direct<'_>) -> anyhow::Result<()> {
        let total =
            |(Place { series, day, key }, Sums { count, visitors })| DayTotal { series, day, key, count, visitors };
        Ok(direct.add_totals(self.sums.drain().map(total), self.site.settings.max_values_per_day).await?)
    }
}

/// A day with events of its own keeps those for its list of events, and takes the other lists.
fn takes(state: DayState, gained: SeriesSet, series: Series) -> bool {
    gained.contains(series) && !(series == Series::EVENTS && state.has_events)
}
