//! Reads a site's chunks for a rewrite. Small chunks share a statement, so a long and quiet history takes few.

use futures_util::TryStreamExt;

use super::MAX_SHARD_SIZE;
use super::chunks::{self, ChunkMeta, FetchedColumns};
use super::columns::Columns;
use super::table::Table;
use crate::error::{Error, Result};
use crate::stores::Transaction;

/// Even a chunk of one row takes a few KB.
const MAX_CHUNKS: usize = 256;

/// Some columns of some chunks, still compressed.
pub struct Batch {
    chunks: Vec<(ChunkMeta, FetchedColumns)>,
    columns: Columns,
}

impl Batch {
    /// Keeps the chunks in their order.
    pub fn split(chunks: &[ChunkMeta]) -> Vec<&[ChunkMeta]> {
        chunks::batches(chunks, MAX_SHARD_SIZE).flat_map(|batch| batch.chunks(MAX_CHUNKS)).collect()
    }

    /// The caller holds the site's lock.
    pub async fn fetch(transaction: &mut Transaction, batch: &[ChunkMeta], columns: Columns) -> Result<Self> {
        let ids = batch.iter().map(|chunk| chunk.id).collect();
        let fetched: Vec<_> = chunks::fetch(transaction, ids, columns.iter()).try_collect().await?;
        chunks::free_buffers(transaction);
        if fetched.len() < batch.len() {
            return Err(Error::internal("a chunk has gone under the site's lock"));
        }
        Ok(Self { chunks: batch.iter().copied().zip(fetched).collect(), columns })
    }

    /// Decodes one chunk at a time, which is work for a blocking thread.
    pub fn tables(self) -> impl Iterator<Item = Result<(ChunkMeta, Table)>> {
        self.chunks.into_iter().map(move |(chunk, fetched)| Ok((chunk, fetched.decode(&self.columns)?)))
    }
}
