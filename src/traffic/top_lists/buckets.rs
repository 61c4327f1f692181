//! Reads the tallies of a few keys over many days.
//!
//! The primary key has the bucket before the key, so a range scan would read all the other keys too. Each key is looked
//! up in each bucket instead.

use foldhash::HashMap;

use crate::error::Result;
use crate::ledger::{Figures, Series, Snapshot, Tally, TallyRow};
use crate::series;
use crate::time::{Range, Step};

/// The number of rows with sketches to fetch at once.
pub(super) const SKETCH_ROWS: usize = 1000;

/// The saved buckets that together cover a range of whole days.
pub(super) struct BucketSet {
    pub series: Series,
    /// `steps` and `buckets` are parallel arrays for `unnest`.
    pub steps: Vec<i16>,
    pub buckets: Vec<i64>,
}

impl BucketSet {
    /// Uses the coarsest roll-ups that fit in the range.
    pub async fn coarsest(snapshot: &mut Snapshot, series: Series, range: Range) -> Result<Self> {
        let parts = series.cover(range, snapshot.site.zone);
        Self::of_parts(snapshot, series, &parts).await
    }

    /// The coarsest buckets that have sketches. The roll-ups of articles have none.
    pub async fn with_sketches(snapshot: &mut Snapshot, series: Series, range: Range) -> Result<Self> {
        match series {
            series::ARTICLES => Self::by_day(snapshot, series, range).await,
            _ => Self::coarsest(snapshot, series, range).await,
        }
    }

    pub async fn by_day(snapshot: &mut Snapshot, series: Series, range: Range) -> Result<Self> {
        Self::of_parts(snapshot, series, &[(Step::Day, range)]).await
    }

    async fn of_parts(snapshot: &mut Snapshot, series: Series, parts: &[(Step, Range)]) -> Result<Self> {
        let mut set = Self { series, steps: Vec::new(), buckets: Vec::new() };
        for &(step, part) in parts {
            for bucket in snapshot.stored_buckets(series.at(step), part).await? {
                set.steps.push(step.code());
                set.buckets.push(bucket);
            }
        }
        Ok(set)
    }

    /// The saved tallies of each key that has any, in no order. Buckets start as the current time zone rules say.
    pub async fn tallies(&self, snapshot: &mut Snapshot, keys: &[&str]) -> Result<HashMap<String, Vec<Tally>>> {
        let mut by_key: HashMap<String, Vec<Tally>> = HashMap::default();
        if self.buckets.is_empty() {
            return Ok(by_key);
        }
        let query = match self.series {
            // These have an index by key, which the planner finds by the literal series and step.
            series::ARTICLES => sqlx::query_as(
                "SELECT t.* FROM unnest($2::text[]) k (key),
                 LATERAL (SELECT bucket, key, count, visitors, addresses FROM tallies
                          WHERE site = $1 AND series = 5 AND step = 5 AND key = k.key AND bucket BETWEEN $3 AND $4
                          ORDER BY key, bucket OFFSET 0) t",
            )
            .bind(snapshot.site.id)
            .bind(keys)
            .bind(self.buckets.first())
            .bind(self.buckets.last()),
            // LIMIT forces an index lookup for each bucket and key, whatever the planner estimates.
            _ => sqlx::query_as(
                "SELECT t.* FROM unnest($3::smallint[], $4::bigint[]) c (step, bucket), unnest($5::text[]) k (key),
                 LATERAL (SELECT bucket, key, count, visitors, addresses FROM tallies WHERE site = $1 AND series = $2
                          AND step = c.step AND bucket = c.bucket AND key = k.key LIMIT 1) t",
            )
            .bind(snapshot.site.id)
            .bind(self.series.id)
            .bind(&self.steps)
            .bind(&self.buckets)
            .bind(keys),
        };
        let rows: Vec<TallyRow> = query.fetch_all(&mut **snapshot.transaction).await?;
        let mut tallies: Vec<Tally> = rows.into_iter().map(Tally::from).collect();
        // Every month starts at the start of a day, so `Step::Day` corrects the starts of months too.
        Tally::move_to_current_buckets(&mut tallies, Step::Day, snapshot.site.zone);
        for mut tally in tallies {
            by_key.entry(std::mem::take(&mut tally.key)).or_default().push(tally);
        }
        Ok(by_key)
    }
}

/// An article's views, from its tallies [by day](BucketSet::by_day): each day's distinct readers, added up.
pub(super) fn daily_readers<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Result<i64> {
    let mut tallies = Vec::from_iter(tallies);
    tallies.sort_by_key(|tally| tally.bucket);
    let readers = |day: &[&Tally]| match day {
        [only] => only.visitors(),
        _ => Ok(Figures::of(day.iter().copied())?.visitors()),
    };
    tallies.chunk_by(|a, b| a.bucket == b.bucket).map(readers).sum()
}
