//! The curve of one value of a top list, such as a page, by day, week or month. No points are saved
//! for these curves, so each is estimated from the daily sketches.

use super::buckets::{BucketSet, SKETCH_ROWS, daily_readers};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{Figures, HeapSize, Series, Snapshot, Tally};
use crate::series;
use crate::time::{DAY, Range, Step};

#[derive(Clone, Copy, Default)]
pub struct Estimates {
    pub count: i64,
    /// For an article, each day's distinct readers, added up.
    pub visitors: i64,
    pub addresses: i64,
}

pub struct KeyCurve {
    pub total: Estimates,
    /// One point for each span, in the order of the spans.
    pub points: Vec<Estimates>,
}

/// A curve while it is being read.
#[derive(Default)]
struct PartialCurve {
    total: Figures,
    points: Vec<Estimates>,
}

/// The settled spans of a curve, as they are cached.
struct SettledCurve {
    total: Tally,
    points: Vec<Estimates>,
}

impl HeapSize for SettledCurve {
    fn heap_size(&self) -> usize {
        self.total.heap_size() + self.points.capacity() * size_of::<Estimates>()
    }
}

impl From<&Figures> for Estimates {
    fn from(figures: &Figures) -> Self {
        Self { count: figures.count, visitors: figures.visitors(), addresses: figures.addresses() }
    }
}

/// Reads a point for each span. The spans must be whole days, and each must start where the one before it ends.
pub async fn read_key_curve(snapshot: &mut Snapshot, series: Series, key: &str, spans: &[Range]) -> Result<KeyCurve> {
    let first_recent_day = snapshot.first_recent_day(series);
    let (settled, recent) = spans.split_at(spans.partition_point(|span| span.to <= first_recent_day));
    let mut curve = PartialCurve::default();
    if !settled.is_empty() {
        let cached = snapshot.cached(series.at(Step::Day), range_of(settled)).await?;
        let load = async {
            let PartialCurve { total, points } = PartialCurve::default().read(snapshot, series, key, settled).await?;
            Ok(SettledCurve { total: total.pack(0), points })
        };
        let starts: Vec<i64> = settled.iter().map(|span| span.from).collect();
        let settled = cached.get_or_load((key, starts), load).await?;
        curve = PartialCurve { total: Figures::of([&settled.total])?, points: settled.points.clone() };
    }
    let curve = curve.read(snapshot, series, key, recent).await?;
    let mut total = Estimates::from(&curve.total);
    if series == series::ARTICLES {
        total.visitors = curve.points.iter().map(|point| point.visitors).sum();
    }
    Ok(KeyCurve { total, points: curve.points })
}

fn range_of(spans: &[Range]) -> Range {
    Range { from: spans[0].from, to: spans[spans.len() - 1].to }
}

impl PartialCurve {
    /// Adds the next spans, a group at a time, so that few sketches are in memory at once.
    async fn read(mut self, snapshot: &mut Snapshot, series: Series, key: &str, spans: &[Range]) -> Result<Self> {
        let zone = snapshot.site.zone;
        let longest_days = spans.iter().map(|span| (span.to - span.from) / DAY).max().unwrap_or(0);
        let group_size = (SKETCH_ROWS / longest_days.max(1) as usize).max(1);
        for group in spans.chunks(group_size).map(<[Range]>::to_vec) {
            let range = range_of(&group);
            let splits_no_month = group[1..].iter().all(|span| Step::Month.floor(span.from, zone) == span.from);
            let buckets = if splits_no_month {
                BucketSet::with_sketches(snapshot, series, range).await?
            } else {
                BucketSet::by_day(snapshot, series, range).await?
            };
            let mut tallies = buckets.tallies(snapshot, &[key]).await?.remove(key).unwrap_or_default();
            let unsaved = snapshot.unsaved(series).filter(|tally| tally.key == key && range.contains(tally.bucket));
            tallies.extend(unsaved.cloned());
            self = run_blocking(move || self.extended(series, &group, tallies)).await?;
        }
        Ok(self)
    }

    fn extended(mut self, series: Series, spans: &[Range], mut tallies: Vec<Tally>) -> Result<Self> {
        tallies.sort_by_key(|tally| tally.bucket);
        let mut rest = tallies.as_slice();
        for span in spans {
            let (within, later) = rest.split_at(rest.partition_point(|tally| tally.bucket < span.to));
            rest = later;
            self.points.push(match within {
                _ if series == series::ARTICLES => {
                    let count = within.iter().map(|tally| tally.count).sum();
                    self.total.count += count;
                    Estimates { count, visitors: daily_readers(within)?, addresses: 0 }
                }
                [only @ Tally { sketches: [_, None], .. }] => {
                    self.total.add(only)?;
                    Estimates { count: only.count, visitors: only.visitors()?, addresses: 0 }
                }
                _ => {
                    let figures = Figures::of(within)?;
                    self.total.merge(&figures);
                    Estimates::from(&figures)
                }
            });
        }
        Ok(self)
    }
}
