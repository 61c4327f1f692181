//! Moves the tallies of a sealed generation into Postgres.
//!
//! Redis gives a series in no order, and an index takes rows several times as fast in its own order. So a large series
//! is sorted first, on disk if need be, and then merged a page at a time. Each page is made ready, and gets its
//! sketches, while Postgres writes the one before.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::redis::ScanPage;
use super::{Generation, Ledger, Series, SiteRedis, SiteRef, Tally, merge_all};
use crate::cpu_pool::run_blocking;
use crate::error::{Code, Error, Result};
use crate::external_sort::ExternalSort;
use crate::stores::{Transaction, renewing};
use crate::time::Range;

/// The series with up to this many tallies are read whole, and share their statements.
const SMALL_SERIES: usize = 100;
/// The memory of a run of the sort, of the replies that wait for the sort, and of a page of sorted tallies.
const RUN_BYTES: usize = 8 << 20;
const READ_AHEAD_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 512 << 10;
/// Most sketches take a few bytes, but one can take 8 KiB.
const PAGE_TALLIES_WITH_SKETCHES: usize = 3000;

/// Reads one series of a sealed generation.
struct Scan<'a> {
    redis: SiteRedis<'a>,
    generation: &'a Generation,
    series: Series,
    /// The number of tallies that Redis listed, and the number read so far.
    expected: usize,
    read: usize,
    /// `None` once the last page has been read.
    cursor: Option<u64>,
}

/// A tally without its sketches, ordered as it is best written.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct SortedTally {
    /// The bucket, as in the index. It is 0 in a series with roll-ups: there a key's buckets come together, so that
    /// each row of a roll-up is written once.
    group: i64,
    key: Box<str>,
    bucket: i64,
    count: i64,
}

type Sorted = ExternalSort<SortedTally>;

impl Ledger {
    /// Saves all series of a sealed generation, and gives the number of tallies.
    pub(super) async fn save_tallies(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let scan = |&(series, expected): &(Series, usize)| Scan {
            redis: self.site_redis(site.id),
            generation,
            series,
            expected,
            read: 0,
            cursor: Some(0),
        };
        let (small, large): (Vec<Scan>, Vec<Scan>) =
            generation.sizes.iter().map(scan).partition(|scan| scan.expected <= SMALL_SERIES);
        let small = try_join_all(small.into_iter().map(Scan::read_whole)).await?;
        let mut saved = self.merge_page(transaction, site, small).await?;
        for scan in large {
            // Boxed, or the future of every save would be as large as this rare one's.
            saved += Box::pin(self.save_large_series(transaction, site, scan)).await?;
        }
        Ok(saved)
    }

    async fn save_large_series(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        mut scan: Scan<'_>,
    ) -> Result<usize> {
        // The tables may grow many times over in this transaction, and a cached plan may be for when they were tiny.
        sqlx::raw_sql("SET LOCAL plan_cache_mode = force_custom_plan").execute(&mut **transaction).await?;
        let (series, mut saved) = (scan.series, 0);
        match renewing(transaction, scan.sort()).await? {
            Ok(sorted) => {
                let (mut page, mut sorted) = renewing(transaction, scan.next_sorted(sorted)).await?;
                while !page.is_empty() {
                    let (merged, next) = tokio::join!(
                        self.merge_page(transaction, site, vec![(series, page)]),
                        scan.next_sorted(sorted)
                    );
                    saved += merged?;
                    (page, sorted) = next?;
                }
            }
            // A full disk is when a save is needed most.
            Err(error) => {
                tracing::warn!(site = self.names.of(site.id), %error, "a save is slow, since it cannot sort in TMPDIR");
                (scan.read, scan.cursor) = (0, Some(0));
                while let Some(page) = scan.next(series).await? {
                    saved += self.merge_page(transaction, site, vec![(series, page.tallies()?)]).await?;
                }
            }
        }
        Ok(saved)
    }

    async fn merge_page(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        mut page: Vec<(Series, Vec<Tally>)>,
    ) -> Result<usize> {
        for (series, tallies) in &mut page {
            if let Some(feature) = self.owner_of(*series) {
                feature.before_merge(self, transaction, site, *series, tallies).await?;
            }
        }
        merge_all(transaction, site, &page).await?;
        Ok(page.iter().map(|(_, tallies)| tallies.len()).sum())
    }
}

impl Scan<'_> {
    /// Fails at the end if Redis has not given every tally that it listed. `series` may be without sketches.
    async fn next(&mut self, series: Series) -> Result<Option<ScanPage>> {
        let Some(cursor) = self.cursor else {
            if self.read != self.expected {
                let cause = format!("Redis changed during a save: read {} of {} tallies", self.read, self.expected);
                return Err(Code::RedisUnavailable.because(cause));
            }
            return Ok(None);
        };
        let page;
        (page, self.cursor) = self.redis.scan_page(self.generation, series, Range::ALL, cursor).await?;
        self.read += page.rows;
        Ok(Some(page))
    }

    async fn read_whole(mut self) -> Result<(Series, Vec<Tally>)> {
        let mut tallies = Vec::with_capacity(self.expected);
        while let Some(page) = self.next(self.series).await? {
            tallies.append(&mut page.tallies()?);
        }
        Ok((self.series, tallies))
    }

    /// Sorts on another thread while Redis reads on. The inner error is that of the temporary file.
    async fn sort(&mut self) -> Result<anyhow::Result<Sorted>> {
        let (pages, mut received) = mpsc::unbounded_channel::<(ScanPage, OwnedSemaphorePermit)>();
        let series = self.series;
        let sort = run_blocking(move || {
            let mut sorted = Sorted::with_runs_of(RUN_BYTES);
            while let Some((page, _room)) = received.blocking_recv() {
                let mut tallies = page.tallies()?.into_iter().map(|tally| SortedTally::new(series, tally));
                if let Err(error) = tallies.try_for_each(|tally| sorted.push(tally.bytes(), tally)) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(sorted))
        });
        let read = async move {
            let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
            while let Some(page) = self.next(series.without_sketches()).await? {
                let room = room.clone().acquire_many_owned(page.bytes().min(READ_AHEAD_BYTES) as u32).await;
                if pages.send((page, room.map_err(Error::internal)?)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        Ok(tokio::try_join!(sort, read)?.0)
    }

    /// The page is empty once nothing is left.
    async fn next_sorted(&self, mut sorted: Sorted) -> Result<(Vec<Tally>, Sorted)> {
        let most = if self.series.sketches() > 0 { PAGE_TALLIES_WITH_SKETCHES } else { usize::MAX };
        let take = move || {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while bytes < PAGE_BYTES
                && page.len() < most
                && let Some(tally) = sorted.pop().map_err(Error::internal)?
            {
                bytes += tally.bytes();
                page.push(tally.into());
            }
            Ok((page, sorted))
        };
        let (mut page, sorted) = run_blocking(take).await?;
        self.redis.fill_sketches(self.generation, self.series, &mut page).await?;
        Ok((page, sorted))
    }
}

impl SortedTally {
    fn new(series: Series, Tally { bucket, key, count, .. }: Tally) -> Self {
        Self { group: if series.rollups().is_empty() { bucket } else { 0 }, key: key.into(), bucket, count }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.key.len()
    }
}

impl From<SortedTally> for Tally {
    fn from(SortedTally { key, bucket, count, .. }: SortedTally) -> Self {
        Self { bucket, key: key.into(), count, sketches: [None, None] }
    }
}
