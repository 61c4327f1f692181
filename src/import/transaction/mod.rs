//! Events straight into Postgres, for callers whose own progress commits along with them.

mod day_totals;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

pub use self::day_totals::{DayState, DayTotal};
use crate::detail::{NewChunk, NewRows};
use crate::error::Result;
use crate::ledger::{Event, Ledger, Series, SiteRef, Sum, Tally, merge_all};
use crate::record::{Dimension, OTHER};
use crate::stores::Transaction;
use crate::traffic::{Aggregate, points};
use crate::{detail, series};

/// Events tallied and sketched, which takes no store and can be done on any thread. Retry ids are
/// not looked at, and views do not belong here, as running totals would miss them.
pub struct PreparedBatch {
    series: Vec<(Series, Vec<Tally>)>,
    chunks: Vec<NewChunk>,
    values_per_day: Option<u32>,
}

/// A transaction that holds the site's lock. Nothing counts until it is committed.
pub struct ImportTransaction<'a> {
    pub transaction: Transaction,
    ledger: &'a Ledger,
    pub(super) site: SiteRef,
}

impl PreparedBatch {
    pub(super) fn of(series: Vec<(Series, Vec<Tally>)>, values_per_day: Option<u32>) -> Self {
        Self { series, chunks: Vec::new(), values_per_day }
    }

    /// Also notes how many page views of each hour are a log's, under any keys.
    pub fn with_logged(mut self, hours: BTreeMap<(i64, &str), i64>) -> Self {
        let tally = |((bucket, key), count)| Tally { bucket, key: String::from(key), count, sketches: [None, None] };
        self.series.push((series::LOGGED, hours.into_iter().map(tally).collect()));
        self
    }
}

pub fn tally_events(ledger: &Ledger, site: SiteRef, events: &[Event]) -> Result<PreparedBatch> {
    let (mut aggregate, mut rows) = (Aggregate::default(), NewRows::new(ledger, site));
    for record in events.iter().filter(|event| event.is_counted()).flat_map(|event| &event.record) {
        aggregate.add(record);
        rows.add(record);
    }
    Ok(PreparedBatch {
        series: Sum::of(events).into_tallies().chain(aggregate.all_tallies()).collect(),
        chunks: rows.into_chunks()?,
        values_per_day: events.iter().find_map(|event| event.cap).map(|cap| cap.keys),
    })
}

pub async fn begin_direct(ledger: &Ledger, site: SiteRef) -> Result<ImportTransaction<'_>> {
    let (transaction, current) = ledger.lock_site(site.id).await?;
    site.require_unchanged(current)?;
    Ok(ImportTransaction { transaction, ledger, site })
}

impl ImportTransaction<'_> {
    pub async fn merge(&mut self, mut prepared: PreparedBatch) -> Result<()> {
        for (series, tallies) in &mut prepared.series {
            let is_capped = series::dimension_of(*series).is_some_and(Dimension::is_capped) && !tallies.is_empty();
            if let Some(cap) = prepared.values_per_day.filter(|_| is_capped) {
                self.enforce_cap(*series, cap as usize, tallies).await?;
            }
        }
        merge_all(&mut self.transaction, self.site, &prepared.series).await?;
        for chunk in &prepared.chunks {
            detail::insert_chunk(&mut self.transaction, self.site.id, chunk, None).await?;
        }
        points::refresh(&mut self.transaction, self.site).await
    }

    pub async fn commit(self) -> Result<()> {
        // If this fails, servers show the hits in their lifetime figures a minute late.
        let _ = self.ledger.site_redis(self.site.id).end_epoch().await;
        Ok(self.transaction.commit().await?)
    }

    /// Renames the keys for which their day has no room, the rarest first.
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
        .fetch_all(&mut *self.transaction)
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

/// Whether the event counts, and yet gets no row of detail.
pub fn lacks_detail(event: &Event) -> bool {
    event.is_counted() && event.record.as_ref().is_some_and(|record| !record.has_detail)
}
