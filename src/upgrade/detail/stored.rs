//! The SQL for chunks of format 1.

use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, PgConnection};
use tempfile::SpooledTempFile;
use uuid::Uuid;

use super::lists::Planes;
use super::rows::{Rows, column_names};
use crate::cpu_pool::run_blocking;
use crate::detail::Shard;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, SiteId};
use crate::stores::{Transaction, renewing};

/// Release 0.2.0 kept all that one visitor sent in a day in one chunk, however large. So a column is fetched in
/// slices, and what exceeds these sizes waits in temporary files.
const SLICE_BYTES: i32 = 1 << 20;
const PLANE_BYTES_IN_MEMORY: usize = 8 << 20;

#[derive(Clone, Copy, sqlx::FromRow)]
pub struct OldChunk {
    pub id: Uuid,
    pub arrival: i64,
    pub date: NaiveDate,
    #[sqlx(flatten)]
    pub shard: Shard,
    pub rows: i64,
    #[sqlx(rename = "weight", try_from = "i32")]
    pub size_in_rows: i64,
}

pub async fn sites(connection: &mut PgConnection) -> Result<Vec<SiteId>> {
    Ok(sqlx::query_scalar("SELECT DISTINCT site FROM detail WHERE format = 1").fetch_all(connection).await?)
}

/// Up to `limit` of the site's old chunks on these dates, other than `except`. The latest dates come first.
pub async fn list(
    connection: &mut PgConnection,
    site: SiteId,
    dates: &RangeInclusive<NaiveDate>,
    except: &[Uuid],
    limit: i64,
) -> Result<Vec<OldChunk>> {
    let query = sqlx::query_as(
        "SELECT id, arrival, date, cell_bits, cell_number, page_views::bigint + events AS rows, weight FROM detail
         WHERE format = 1 AND site = $1 AND date BETWEEN $2 AND $3 AND id <> ALL($4)
         ORDER BY date DESC, arrival DESC LIMIT $5",
    );
    Ok(query.bind(site).bind(dates.start()).bind(dates.end()).bind(except).bind(limit).fetch_all(connection).await?)
}

pub async fn open(ledger: &Ledger, transaction: &mut Transaction, chunk: OldChunk) -> Result<Rows> {
    let columns: Vec<String> = column_names().enumerate().map(|(at, name)| format!("({at}, \"{name}\")")).collect();
    let statement = format!(
        "SELECT position, start::bigint - 1, substring(bytes FROM start FOR $2)
         FROM detail, LATERAL (VALUES {}) stored (position, bytes), generate_series(1, length(bytes), $2) start
         WHERE id = $1",
        columns.join(", ")
    );
    let mut stored: Vec<_> = columns.iter().map(|_| temporary_file(ledger, SLICE_BYTES as usize)).collect();
    let query = sqlx::query_as::<_, (i32, i64, Vec<u8>)>(AssertSqlSafe(statement)).bind(chunk.id).bind(SLICE_BYTES);
    let mut slices = query.fetch(&mut **transaction);
    while let Some((position, start, bytes)) = slices.try_next().await? {
        let file = &mut stored[position as usize];
        file.seek(SeekFrom::Start(start as u64))
            .and_then(|_| file.write_all(&bytes))
            .map_err(|cause| chunk.error(cause))?;
    }
    drop(slices);
    let mut planes = Planes::new(temporary_file(ledger, PLANE_BYTES_IN_MEMORY));
    let unpack = move || {
        let add = |mut file: SpooledTempFile| file.rewind().and_then(|()| planes.add(BufReader::new(file)));
        let columns: Vec<_> = stored.into_iter().map(add).collect::<io::Result<_>>()?;
        Rows::new(chunk.date, planes, &columns)
    };
    renewing(transaction, run_blocking(move || unpack().map_err(|cause| chunk.error(cause)))).await
}

/// Prefers the spool's folder. The system's temporary folder may be in memory, so it is only for a command that has no
/// data folder.
fn temporary_file(ledger: &Ledger, bytes_in_memory: usize) -> SpooledTempFile {
    let folder = &ledger.spool.folder;
    if folder.is_dir() {
        SpooledTempFile::new_in(bytes_in_memory, folder)
    } else {
        SpooledTempFile::new(bytes_in_memory)
    }
}

/// The chunks of the same date that arrived after this one, oldest first.
pub async fn later_chunks(transaction: &mut Transaction, site: SiteId, chunk: OldChunk) -> Result<Vec<Uuid>> {
    let query =
        sqlx::query_scalar("SELECT id FROM detail WHERE site = $1 AND date = $2 AND arrival > $3 ORDER BY arrival");
    Ok(query.bind(site).bind(chunk.date).bind(chunk.arrival).fetch_all(&mut **transaction).await?)
}

pub async fn make_newest(transaction: &mut Transaction, id: Uuid) -> Result<()> {
    sqlx::query("UPDATE detail SET arrival = DEFAULT WHERE id = $1").bind(id).execute(&mut **transaction).await?;
    Ok(())
}

pub async fn remove(transaction: &mut Transaction, chunk: OldChunk) -> Result<()> {
    sqlx::query("DELETE FROM detail WHERE id = $1").bind(chunk.id).execute(&mut **transaction).await?;
    Ok(())
}

impl OldChunk {
    pub fn error(&self, cause: io::Error) -> Error {
        Error::internal(format!("cannot convert the detail of {} that release 0.2.0 stored: {cause}", self.date))
    }
}
