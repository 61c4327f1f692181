//! Moves one series of a sealed generation into Postgres, a page at a time.

use super::{Generation, Merge, Series, SiteRedis, SiteRef, Tally};
use crate::error::{Code, Result};
use crate::stores::Transaction;
use crate::time::Range;

pub struct SeriesSave<'a> {
    pub site: SiteRef,
    pub series: Series,
    redis: SiteRedis<'a>,
    generation: &'a Generation,
    /// The number of tallies that Redis listed, and the number read so far.
    expected: usize,
    read: usize,
    /// `None` once the last page has been fetched.
    cursor: Option<u64>,
    prefetched: Option<Vec<Tally>>,
}

impl<'a> SeriesSave<'a> {
    pub(super) fn new(
        redis: SiteRedis<'a>,
        site: SiteRef,
        generation: &'a Generation,
        series: Series,
        size: usize,
    ) -> Self {
        Self { site, series, redis, generation, expected: size, read: 0, cursor: Some(0), prefetched: None }
    }

    /// Saves every tally as it is, and gives their number.
    pub async fn merge_all(mut self, transaction: &mut Transaction) -> Result<usize> {
        while let Some(tallies) = self.next_page().await? {
            self.merge(transaction, &tallies).await?;
        }
        Ok(self.read)
    }

    /// The next page of tallies. Fails at the end if Redis has not given every tally that it listed.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Tally>>> {
        self.prefetch().await?;
        let page = self.prefetched.take();
        self.read += page.as_ref().map_or(0, Vec::len);
        if page.is_none() && self.read != self.expected {
            let cause = format!("Redis changed during a save: read {} of {} tallies", self.read, self.expected);
            return Err(Code::RedisUnavailable.because(cause));
        }
        Ok(page)
    }

    /// Adds a page to the series and its roll-ups. Redis reads the next page meanwhile.
    pub async fn merge(&mut self, transaction: &mut Transaction, tallies: &[Tally]) -> Result<()> {
        let (mut merge, site) = (Merge::default(), self.site);
        merge.add_with_rollups(self.series, tallies, site.zone);
        let (merged, fetched) = tokio::join!(merge.write(transaction, site.id), self.prefetch());
        merged.and(fetched)
    }

    async fn prefetch(&mut self) -> Result<()> {
        if let Some(cursor) = self.cursor.filter(|_| self.prefetched.is_none()) {
            let (tallies, next) = self.redis.scan(self.generation, self.series, Range::ALL, cursor).await?;
            (self.prefetched, self.cursor) = (Some(tallies), next);
        }
        Ok(())
    }
}
