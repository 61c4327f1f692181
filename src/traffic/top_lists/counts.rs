//! Adds up the counts of all keys of a top list, in bounded memory.
//!
//! The primary key gives each bucket's keys in order, so the buckets are read a page at a time and merged. Postgres takes
//! several times as long to group a long list itself.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::iter::Zip;
use std::vec::IntoIter;

use super::buckets::BucketSet;
use crate::error::Result;
use crate::ledger::{Series, Snapshot};
use crate::time::Range;

/// The rows of the first pages of all buckets together. The length of their keys is not known yet.
const FIRST_ROWS: usize = 24_000;
/// The bytes of the keys of later pages, for all buckets together.
const LATER_BYTES: usize = 8 << 20;
const PAGE_ROWS: std::ops::RangeInclusive<usize> = 16..=4096;
/// Other requests get their turn after this many rows.
const ROWS_PER_TURN: usize = 4096;

pub(super) struct RankedKey {
    pub key: String,
    pub count: i64,
}

/// The tallies to add up.
pub(super) struct Counts<'a> {
    saved: BucketSet,
    /// Sums by key.
    unsaved: BTreeMap<String, i64>,
    is_wanted: &'a (dyn Fn(&str) -> bool + Sync),
}

/// The rows of one bucket that have been read and not merged yet.
struct Page {
    rows: Zip<IntoIter<String>, IntoIter<i64>>,
    next: Option<PageRequest>,
}

struct PageRequest {
    /// The position in the [`BucketSet`].
    bucket: usize,
    first_key: String,
    rows: usize,
}

impl<'a> Counts<'a> {
    pub async fn saved(
        snapshot: &mut Snapshot,
        series: Series,
        range: Range,
        is_wanted: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Result<Self> {
        Ok(Self { saved: BucketSet::coarsest(snapshot, series, range).await?, unsaved: BTreeMap::new(), is_wanted })
    }

    pub fn with_unsaved(mut self, snapshot: &Snapshot) -> Self {
        for tally in snapshot.unsaved(self.saved.series) {
            *self.unsaved.entry(tally.key.clone()).or_default() += tally.count;
        }
        self
    }

    /// Calls `visit` with each wanted key and its count, in order of key.
    pub async fn for_each(&self, snapshot: &mut Snapshot, mut visit: impl FnMut(RankedKey)) -> Result<()> {
        let buckets = self.saved.buckets.len();
        let rows = page_rows(FIRST_ROWS / buckets.max(1));
        let first: Vec<_> = (0..buckets).map(|bucket| PageRequest { bucket, first_key: String::new(), rows }).collect();
        let mut pages = self.read_pages(snapshot, &first).await?;
        let (keys, counts): (Vec<String>, Vec<i64>) = self.unsaved.clone().into_iter().unzip();
        pages.push(Page { rows: keys.into_iter().zip(counts), next: None });

        let first_row = |(position, page): (usize, &mut Page)| Some(Reverse((page.rows.next()?, position)));
        let mut next_rows: BinaryHeap<_> = pages.iter_mut().enumerate().filter_map(first_row).collect();
        let mut finish = |sum: Option<RankedKey>| sum.filter(|sum| (self.is_wanted)(&sum.key)).map(&mut visit);
        let (mut sum, mut merged): (Option<RankedKey>, usize) = (None, 0);
        while let Some(mut lowest) = next_rows.peek_mut() {
            let page = &mut pages[lowest.0.1];
            if let Some(request) = page.next.take_if(|_| page.rows.len() == 0) {
                *page = self.read_pages(snapshot, &[request]).await?.remove(0);
            }
            let (key, count) = match page.rows.next() {
                Some(row) => std::mem::replace(&mut lowest.0.0, row),
                None => PeekMut::pop(lowest).0.0,
            };
            match &mut sum {
                Some(sum) if sum.key == key => sum.count += count,
                _ => _ = finish(sum.replace(RankedKey { key, count })),
            }
            merged += 1;
            if merged % ROWS_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        finish(sum);
        Ok(())
    }

    /// Some of the keys by falling count and then by key, and the number of all keys. A first pass finds the rank at which
    /// each count begins, so that the keys before the offset need not be kept.
    pub async fn ranked(
        &self,
        snapshot: &mut Snapshot,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<RankedKey>, usize)> {
        let mut next_ranks: BTreeMap<i64, usize> = BTreeMap::new();
        self.for_each(snapshot, |sum| *next_ranks.entry(sum.count).or_default() += 1).await?;
        let all_keys = next_ranks.values_mut().rev().fold(0, |rank, keys| rank + std::mem::replace(keys, rank));
        let mut page = Vec::new();
        if offset < all_keys && limit > 0 {
            let keep_if_on_page = |sum: RankedKey| {
                let rank = next_ranks.entry(sum.count).or_default();
                page.extend((offset..offset + limit).contains(rank).then_some(sum));
                *rank += 1;
            };
            self.for_each(snapshot, keep_if_on_page).await?;
        }
        // The sort is stable, so equal counts stay in order of key.
        page.sort_by_key(|sum| Reverse(sum.count));
        Ok((page, all_keys))
    }

    /// A page for each request, in their order.
    async fn read_pages(&self, snapshot: &mut Snapshot, requests: &[PageRequest]) -> Result<Vec<Page>> {
        // Arrays cost far less to send and to decode than rows.
        let query = sqlx::query_as(
            "SELECT page.* FROM unnest($3::smallint[], $4::bigint[], $5::text[], $6::bigint[])
                                WITH ORDINALITY r (step, bucket, first_key, most_rows, position),
             LATERAL (SELECT coalesce(array_agg(key), '{}') AS keys, coalesce(array_agg(count), '{}') AS counts
                      FROM (SELECT key, count FROM tallies WHERE site = $1 AND series = $2 AND step = r.step
                            AND bucket = r.bucket AND key >= r.first_key ORDER BY key LIMIT r.most_rows) t) page
             ORDER BY position",
        );
        let columns: Vec<(Vec<String>, Vec<i64>)> = query
            .bind(snapshot.site.id)
            .bind(self.saved.series.id)
            .bind(Vec::from_iter(requests.iter().map(|request| self.saved.steps[request.bucket])))
            .bind(Vec::from_iter(requests.iter().map(|request| self.saved.buckets[request.bucket])))
            .bind(Vec::from_iter(requests.iter().map(|request| request.first_key.as_str())))
            .bind(Vec::from_iter(requests.iter().map(|request| request.rows as i64)))
            .fetch_all(&mut **snapshot.transaction)
            .await?;
        let page = |(request, (keys, counts)): (&PageRequest, (Vec<String>, Vec<i64>))| {
            let next = keys.last().filter(|_| keys.len() == request.rows).map(|last| {
                let key_bytes = size_of::<String>() + keys.iter().map(String::len).sum::<usize>() / keys.len();
                let rows = page_rows(LATER_BYTES / self.saved.buckets.len() / key_bytes);
                // No text in Postgres has a zero byte, so this is the first key after `last`.
                PageRequest { bucket: request.bucket, first_key: format!("{last}\u{1}"), rows }
            });
            Page { rows: keys.into_iter().zip(counts), next }
        };
        Ok(requests.iter().zip(columns).map(page).collect())
    }
}

fn page_rows(wanted: usize) -> usize {
    wanted.clamp(*PAGE_ROWS.start(), *PAGE_ROWS.end())
}
