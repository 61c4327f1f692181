//! Cuts a chunk that is too large to read into memory into ordinary ones, by way of temporary files.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::ops::RangeInclusive;

use chrono::NaiveDate;

use super::builder::TableBuilder;
use super::chunks::{ChunkMeta, NewChunk};
use super::columns::Columns;
use super::table::Table;
use super::unpacked::{Rows, Unpacked};
use super::{MAX_SHARD_SIZE, chunks};
use crate::error::{Error, Result};
use crate::ledger::{Ledger, SiteId, run_blocking};
use crate::stores::{Lock, Transaction, renewing};

/// Cuts each oversized chunk of these dates. It is safe to repeat, to run twice at once and to stop at any point.
pub async fn cut_oversized_chunks(ledger: &Ledger, site: SiteId, dates: &RangeInclusive<NaiveDate>) -> Result<()> {
    loop {
        let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
        let chunks = chunks::list(&mut transaction, site, dates).await?;
        let Some(&chunk) = chunks.iter().find(|chunk| chunk.is_oversized()) else { return Ok(()) };
        let mut rows = unpack(ledger, &mut transaction, chunk).await?;
        loop {
            let cut = move || {
                let table = next_table(&mut rows).map_err(cannot_cut)?;
                Ok((table.map(|table| NewChunk::of(chunk.date, chunk.shard, &table)).transpose()?, rows))
            };
            let next;
            (next, rows) = run_blocking(cut).await?;
            let Some(next) = next else { break };
            chunks::insert_chunk(&mut transaction, site, &next, None).await?;
        }
        chunks::remove(&mut transaction, &[chunk.id]).await?;
        // Rows with equal times are ordered by the arrival of their chunks. The new chunks are the newest, so the
        // chunks that came after the old one must be made newer still.
        for later in chunks.iter().filter(|other| other.date == chunk.date && other.arrival > chunk.arrival) {
            chunks::make_newest(&mut transaction, later.id).await?;
        }
        transaction.commit().await?;
    }
}

async fn unpack(ledger: &Ledger, transaction: &mut Transaction, chunk: ChunkMeta) -> Result<Rows> {
    let mut unpacked = Unpacked::new(temporary_file(ledger)?);
    for column in Columns::all().iter() {
        let (mut stored, mut length) = (temporary_file(ledger)?, 0);
        while let Some(bytes) = chunks::fetch_slice(transaction, chunk.id, column, length).await? {
            length += bytes.len();
            stored = run_blocking(move || stored.write_all(&bytes).map(|()| stored).map_err(cannot_cut)).await?;
        }
        let add = move || {
            stored.rewind().and_then(|()| unpacked.add(column, BufReader::new(stored))).map_err(cannot_cut)?;
            Ok(unpacked)
        };
        unpacked = renewing(transaction, run_blocking(add)).await?;
    }
    run_blocking(move || unpacked.rows().map_err(cannot_cut)).await
}

/// Prefers the spool's folder. The system's temporary folder may be in memory, so it is only for a command that has no
/// data folder.
fn temporary_file(ledger: &Ledger) -> Result<File> {
    tempfile::tempfile_in(&ledger.spool.folder).or_else(|_| tempfile::tempfile()).map_err(cannot_cut)
}

fn next_table(rows: &mut Rows) -> io::Result<Option<Table>> {
    let mut builder = TableBuilder::default();
    builder.mark_senders_unknown();
    while builder.size_in_rows() < MAX_SHARD_SIZE && rows.add_next_to(&mut builder)? {}
    Ok((builder.size_in_rows() > 0).then(|| builder.finish()))
}

fn cannot_cut(cause: io::Error) -> Error {
    Error::internal(format!("cannot cut an oversized chunk of detail in temporary files: {cause}"))
}
