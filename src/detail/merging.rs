//! Merges a day's chunks into fewer chunks with the same rows.
//!
//! A new chunk spans all pseudonyms. Each step is one small transaction that takes chunks of one shard, and either
//! joins them or splits them among the shard's children. So a narrower chunk always has the older rows, and a row is
//! rewritten only a few times, however large its day grows. In a shard that cannot be split, a step joins only
//! consecutive chunks that together fit [`MAX_SHARD_SIZE`].

use std::collections::BTreeMap;

use chrono::NaiveDate;
use uuid::Uuid;

use super::chunks::{ChunkMeta, NewChunk};
use super::partitions::combine;
use super::shard::Shard;
use super::table::Table;
use super::{MAX_SHARD_SIZE, chunks};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{Ledger, PendingSites, SiteId};
use crate::stores::Lock;

const VACUUM_AFTER_SIZE: i64 = 8 * MAX_SHARD_SIZE;

/// Vacuums the table while chunks are being replaced. A long merge would otherwise double it before autovacuum ran.
#[derive(Default)]
pub struct Vacuum {
    replaced_size: i64,
}

/// How far to merge.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    /// Only shards with many chunks or rows. Checkpoints use this, as their days are still growing.
    Crowded,
    /// Until no two chunks overlap, which makes queries fastest. The other jobs, imports and exports use this.
    All,
}

/// Replaces `chunks` with one chunk for each shard of `into`.
struct MergeStep {
    /// Oldest first.
    chunks: Vec<ChunkMeta>,
    into: Vec<Shard>,
}

impl Vacuum {
    /// Follows the commit that replaced chunks of this total size.
    pub async fn after(&mut self, ledger: &Ledger, size_in_rows: i64) -> Result<()> {
        self.replaced_size += size_in_rows;
        if self.replaced_size >= VACUUM_AFTER_SIZE {
            sqlx::raw_sql("VACUUM (SKIP_LOCKED, TRUNCATE false) detail").execute(&ledger.postgres.pool).await?;
            self.replaced_size = 0;
        }
        Ok(())
    }
}

impl Merging {
    /// The least number of chunks in a shard that are worth joining.
    fn min_chunks(self) -> usize {
        match self {
            Self::Crowded => 16,
            Self::All => 2,
        }
    }

    /// `chunks` are one day's, oldest first.
    fn next_step(self, chunks: &[ChunkMeta]) -> Option<MergeStep> {
        let mut shards: BTreeMap<Shard, Vec<ChunkMeta>> = BTreeMap::new();
        for chunk in chunks {
            shards.entry(chunk.shard).or_default().push(*chunk);
        }
        // Narrow shards go first, so that few chunks pile up in them while a wide shard is split.
        for (&shard, in_shard) in shards.iter().rev() {
            let is_too_large =
                in_shard.iter().map(|chunk| chunk.size_in_rows).sum::<i64>() > MAX_SHARD_SIZE && shard.can_be_split();
            if is_too_large {
                return Some(MergeStep { chunks: oldest_batch(in_shard), into: shard.children().collect() });
            }
            if let Some(step) = Self::Crowded.merge_within(shard, in_shard) {
                return Some(step);
            }
        }
        if self == Self::Crowded {
            return None;
        }
        // In this order a shard comes just before the shards within it. So no shard is merged that is about to get more
        // rows from its parent.
        let mut shards: Vec<(Shard, Vec<ChunkMeta>)> = shards.into_iter().collect();
        shards.sort_by_key(|(shard, _)| (shard.first(), shard.bits));
        for (position, (shard, in_shard)) in shards.iter().enumerate() {
            if shards.get(position + 1).is_some_and(|(next, _)| shard.contains(*next)) {
                return Some(MergeStep { chunks: in_shard.clone(), into: shard.children().collect() });
            }
            if let Some(step) = self.merge_within(*shard, in_shard) {
                return Some(step);
            }
        }
        None
    }

    fn merge_within(self, shard: Shard, in_shard: &[ChunkMeta]) -> Option<MergeStep> {
        let crowded = chunks::batches(in_shard, MAX_SHARD_SIZE).find(|batch| batch.len() >= self.min_chunks())?;
        Some(MergeStep { chunks: crowded.to_vec(), into: vec![shard] })
    }
}

/// The oldest chunks, as many as one step may hold in memory.
fn oldest_batch(chunks: &[ChunkMeta]) -> Vec<ChunkMeta> {
    chunks::batches(chunks, 2 * MAX_SHARD_SIZE).next().unwrap_or_default().to_vec()
}

/// The shard in which to store a table that was made for `shard`.
///
/// A large table with few devices would be split again and again, so it goes straight to the narrowest shard that has
/// them all. It stops at any shard on the way that has chunks, because narrower chunks must be older.
fn target_shard(shard: Shard, table: &Table, day: &[ChunkMeta]) -> Shard {
    if table.size_in_rows() <= MAX_SHARD_SIZE {
        return shard;
    }
    let narrowest = table.narrowest_shard();
    let enclosing =
        day.iter().map(|chunk| chunk.shard).filter(|other| shard.contains(*other) && other.contains(narrowest));
    enclosing.min().unwrap_or(narrowest)
}

/// Merges every day of a site, and returns the number of chunks replaced. It is safe to repeat, to run twice at once,
/// and to stop at any point.
pub async fn merge_detail(ledger: &Ledger, site: SiteId, merging: Merging) -> Result<usize> {
    let (mut replaced, mut vacuum) = (0, Vacuum::default());
    for date in dates_to_merge(ledger, site, merging).await? {
        // Saves keep adding chunks, so on a busy site a merge that included them would never end.
        let newest = newest_arrival(ledger, site, date).await?;
        while let Some(step) = merge_once(ledger, site, date, newest, merging).await? {
            replaced += step.chunks.len();
            vacuum.after(ledger, step.chunks.iter().map(|chunk| chunk.size_in_rows).sum()).await?;
        }
    }
    Ok(replaced)
}

/// Runs [`Merging::Crowded`] for each site that is added to `sites`. Never returns.
pub async fn merge_pending(ledger: &Ledger, sites: &PendingSites) {
    loop {
        let site = sites.next().await;
        if let Err(error) = ledger.postgres.while_up(merge_detail(ledger, site, Merging::Crowded)).await {
            tracing::warn!(site = ledger.names.of(site), %error, "detail is left for the next merge");
        }
    }
}

async fn dates_to_merge(ledger: &Ledger, site: SiteId, merging: Merging) -> Result<Vec<NaiveDate>> {
    let query = sqlx::query_scalar(
        "SELECT date FROM (SELECT date, cell_bits, count(*) AS chunks, sum(weight) AS weight FROM detail
                           WHERE site = $1 GROUP BY date, cell_bits, cell_number) shards
         GROUP BY date HAVING max(chunks) >= $2 OR max(weight) > $3 OR ($4 AND min(cell_bits) < max(cell_bits))
         ORDER BY date",
    );
    let query = query.bind(site).bind(merging.min_chunks() as i64).bind(MAX_SHARD_SIZE).bind(merging == Merging::All);
    Ok(query.fetch_all(&ledger.postgres.pool).await?)
}

async fn newest_arrival(ledger: &Ledger, site: SiteId, date: NaiveDate) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT coalesce(max(arrival), 0) FROM detail WHERE site = $1 AND date = $2");
    Ok(query.bind(site).bind(date).fetch_one(&ledger.postgres.pool).await?)
}

/// Runs the next step, if there is one. Chunks that arrived after `newest` are left alone.
async fn merge_once(
    ledger: &Ledger,
    site: SiteId,
    date: NaiveDate,
    newest: i64,
    merging: Merging,
) -> Result<Option<MergeStep>> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    if chunks::any_is_old(&mut transaction, site, &(date..=date)).await? {
        return Ok(None);
    }
    let mut chunks = chunks::list(&mut transaction, site, &(date..=date)).await?;
    chunks.retain(|chunk| chunk.arrival <= newest);
    let Some(step) = merging.next_step(&chunks) else { return Ok(None) };
    let tables = combine(&mut transaction, &step.chunks, &step.into).await?;
    let arrival = step.chunks.last().map(|newest| newest.arrival);
    for (&shard, table) in step.into.iter().zip(tables) {
        if !table.is_empty() {
            let shard = target_shard(shard, &table, &chunks);
            let chunk = run_blocking(move || NewChunk::of(date, shard, &table)).await?;
            chunks::insert_chunk(&mut transaction, site, &chunk, arrival).await?;
        }
    }
    let ids: Vec<Uuid> = step.chunks.iter().map(|chunk| chunk.id).collect();
    chunks::remove(&mut transaction, &ids).await?;
    transaction.commit().await?;
    Ok(Some(step))
}
