//! Reads the tallies of a few keys over many days.
//!
//! The primary key has the bucket before the key, so a range scan would read all the other keys too. Each key is looked
//! up in each bucket instead.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::error::Result;
use crate::ledger::{Figures, Series, Snapshot, Tally, TallyRow};
use crate::time::{Range, Step};

/// The number of rows with sketches to fetch at once.
pub(super) const SKETCH_ROWS: usize = 1000;

/// The saved buckets that together cover a range of whole days.
pub(super) struct BucketSet {
    pub series: Series,
    range: Range,
    /// `steps` and `buckets` are parallel arrays for `unnest`.
    pub steps: Vec<i16>,
    pub buckets: Vec<i64>,
}

impl BucketSet {
    /// Uses the coarsest roll-ups that fit in the range.
    pub async fn coarsest(snapshot: &mut Snapshot, series: Series, range: Range) -> Result<Self> {
        let parts = series.cover(range, snapshot.site.zone);
        Self::of_parts(snapshot, series, range, &parts).await
    }

    pub async fn by_day(snapshot: &mut Snapshot, series: Series, range: Range) -> Result<Self> {
        Self::of_parts(snapshot, series, range, &[(Step::Day, range)]).await
    }

    async fn of_parts(snapshot: &mut Snapshot, series: Series, range: Range, parts: &[(Step, Range)]) -> Result<Self> {
        let mut set = Self { series, range, steps: Vec::new(), buckets: Vec::new() };
        for &(step, part) in parts {
            for bucket in snapshot.stored_buckets(series.at(step), part).await? {
                set.steps.push(step.code());
                set.buckets.push(bucket);
            }
        }
        Ok(set)
    }

    /// The saved and unsaved tallies of each key, in no order. Buckets start as the current time zone rules say.
    pub async fn tallies(&self, snapshot: &mut Snapshot, keys: &[&str]) -> Result<HashMap<String, Vec<Tally>>> {
        let mut by_key: HashMap<String, Vec<Tally>> = keys.iter().map(|key| (key.to_string(), Vec::new())).collect();
        for tally in self.saved_tallies(snapshot, keys).await? {
            if let Some(tallies) = by_key.get_mut(&tally.key) {
                tallies.push(tally);
            }
        }
        for tally in snapshot.unsaved(self.series).filter(|tally| self.range.contains(tally.bucket)) {
            if let Some(tallies) = by_key.get_mut(&tally.key) {
                tallies.push(tally.clone());
            }
        }
        Ok(by_key)
    }

    async fn saved_tallies(&self, snapshot: &mut Snapshot, keys: &[&str]) -> Result<Vec<Tally>> {
        // LIMIT forces an index lookup for each bucket and key, whatever the planner estimates.
        let query = sqlx::query_as(
            "SELECT t.* FROM unnest($3::smallint[], $4::bigint[]) c (step, bucket), unnest($5::text[]) k (key),
             LATERAL (SELECT bucket, key, count, visitors, addresses FROM tallies
                      WHERE site = $1 AND series = $2 AND step = c.step AND bucket = c.bucket AND key = k.key LIMIT 1) t",
        );
        let query = query.bind(snapshot.site.id).bind(self.series.id).bind(&self.steps).bind(&self.buckets).bind(keys);
        let rows: Vec<TallyRow> = query.fetch_all(&mut **snapshot.transaction).await?;
        let mut tallies: Vec<Tally> = rows.into_iter().map(Tally::from).collect();
        // Every month starts at the start of a day, so `Step::Day` corrects the starts of months too.
        Tally::move_to_current_buckets(&mut tallies, Step::Day, snapshot.site.zone);
        Ok(tallies)
    }
}

/// An article's views, from its tallies [by day](BucketSet::by_day): each day's distinct readers, added up.
pub(super) fn daily_readers(tallies: &[Tally]) -> Result<i64> {
    let mut days: BTreeMap<i64, Vec<&Tally>> = BTreeMap::new();
    for tally in tallies {
        days.entry(tally.bucket).or_default().push(tally);
    }
    days.into_values().map(|day| Ok(Figures::of(day)?.visitors())).sum()
}
