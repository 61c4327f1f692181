//! The transaction in which an import writes tallies and detail straight to Postgres.

mod day_totals;
mod prepared;

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

pub use self::day_totals::{DayState, DayTotal};
pub use self::prepared::PreparedBatch;
use crate::error::Result;
use crate::ledger::{Ledger, Series, SiteRef, Tally, merge_all};
use crate::record::{Dimension, OTHER};
use crate::stores::Transaction;
use crate::traffic::points;
use crate::{detail, series};

/// A Postgres transaction that holds the site's lock. Nothing counts until it is committed.
pub struct ImportTransaction<'a> {
    /// The importer records its progress here, so that the record commits together with the counts.
    pub postgres: Transaction,
    ledger: &'a Ledger,
    site: SiteRef,
}

impl<'a> ImportTransaction<'a> {
    /// Fails if the site has been deleted, purged or given another time zone since `site` was read.
    pub async fn begin(ledger: &'a Ledger, site: SiteRef) -> Result<Self> {
        let (postgres, current) = ledger.lock_site(site.id).await?;
        site.require_unchanged(current)?;
        Ok(Self { postgres, ledger, site })
    }

    /// Adds the batch to what the site has saved.
    pub async fn merge(&mut self, mut prepared: PreparedBatch) -> Result<()> {
        for (series, tallies) in &mut prepared.series {
            let is_capped = series::dimension_of(*series).is_some_and(Dimension::is_capped) && !tallies.is_empty();
            if let Some(cap) = prepared.values_per_day.filter(|_| is_capped) {
                self.enforce_cap(*series, cap as usize, tallies).await?;
            }
        }
        merge_all(&mut self.postgres, self.site, &prepared.series).await?;
        for chunk in &prepared.chunks {
            detail::insert_chunk(&mut self.postgres, self.site.id, chunk, None).await?;
        }
        points::refresh(&mut self.postgres, self.site).await
    }

    pub async fn commit(self) -> Result<()> {
        // Tells the servers that their cached lifetime figures are out of date. If this fails, the servers show the
        // imported hits a minute late.
        let _ = self.ledger.site_redis(self.site.id).end_epoch().await;
        Ok(self.postgres.commit().await?)
    }

    /// Limits each day of a top list to `cap` keys. The most frequent new keys get the free slots, and the rest become
    /// `(other)`.
    async fn enforce_cap(&mut self, series: Series, cap: usize, tallies: &mut [Tally]) -> Result<()> {
        let mut days: HashMap<i64, Vec<&mut Tally>> = HashMap::default();
        tallies.iter_mut().for_each(|tally| days.entry(tally.bucket).or_default().push(tally));
        let (buckets, free_slots): (Vec<i64>, Vec<i64>) =
            days.iter().map(|(day, new)| (*day, cap as i64 - new.len() as i64)).unzip();
        let over_cap: Vec<(i64, Vec<String>)> = sqlx::query_as(
            "SELECT d.bucket, t.keys FROM unnest($4::bigint[], $5::bigint[]) d (bucket, room),
             LATERAL (SELECT ARRAY(SELECT key FROM tallies WHERE site = $1 AND series = $2 AND step = $3
                                   AND bucket = d.bucket AND key <> $6) AS keys OFFSET 0) t
             WHERE cardinality(t.keys) > d.room",
        )
        .bind(self.site.id)
        .bind(series.id)
        .bind(series.step.code())
        .bind(buckets)
        .bind(free_slots)
        .bind(OTHER)
        .fetch_all(&mut *self.postgres)
        .await?;
        for (day, saved_keys) in over_cap {
            let saved_keys: HashSet<String> = saved_keys.into_iter().collect();
            let mut new = days.remove(&day).unwrap_or_default();
            new.retain(|tally| !saved_keys.contains(&tally.key));
            new.sort_by_key(|tally| (Reverse(tally.count), tally.key.clone()));
            new.into_iter().skip(cap.saturating_sub(saved_keys.len())).for_each(|tally| tally.key = OTHER.to_owned());
        }
        Ok(())
    }
}
