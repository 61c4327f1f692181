//! The SQL for chunks. A caller that writes must hold the site's lock.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, Row};
use uuid::Uuid;

use super::byte_planes::Writer;
use super::codec::{self, PackedColumn};
use super::columns::{Column, Columns};
use super::shard::Shard;
use super::table::Table;
use crate::error::{Error, Result};
use crate::ledger::SiteId;
use crate::stores::Transaction;

/// A stored chunk, without its columns.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct ChunkMeta {
    pub id: Uuid,
    /// Rises with each new chunk. It orders rows that have the same device and time.
    pub arrival: i64,
    pub date: NaiveDate,
    #[sqlx(flatten)]
    pub shard: Shard,
    pub page_views: i32,
    pub events: i32,
    #[sqlx(rename = "weight", try_from = "i32")]
    pub size_in_rows: i64,
    pub has_users: bool,
    pub has_passive_rows: bool,
    pub has_senders: bool,
    pub has_unknown_senders: bool,
}

/// An encoded table, ready to be inserted.
pub struct NewChunk {
    date: NaiveDate,
    shard: Shard,
    page_views: i32,
    events: i32,
    size_in_rows: i32,
    has_unknown_senders: bool,
    /// In the order of [`Columns::all`].
    columns: Vec<Option<Vec<u8>>>,
}

/// Some columns of a chunk, still compressed.
pub struct FetchedColumns(PgRow);

impl ChunkMeta {
    pub fn rows(&self) -> i64 {
        i64::from(self.page_views) + i64::from(self.events)
    }
}

/// Splits chunks into consecutive batches of at most `max_size`. A larger chunk is a batch by itself.
pub fn batches(mut chunks: &[ChunkMeta], max_size: i64) -> impl Iterator<Item = &[ChunkMeta]> {
    std::iter::from_fn(move || {
        let mut size = chunks.first()?.size_in_rows;
        let fits = |chunk: &&ChunkMeta| {
            size += chunk.size_in_rows;
            size <= max_size
        };
        let length = 1 + chunks[1..].iter().take_while(fits).count();
        chunks.split_off(..length)
    })
}

impl NewChunk {
    pub(super) fn of(date: NaiveDate, shard: Shard, table: &Table) -> Result<Self> {
        let mut writer = Writer::new()?;
        let page_views = table.page_views_among(0..table.row_count());
        Ok(Self {
            date,
            shard,
            page_views: page_views as i32,
            events: (table.row_count() - page_views) as i32,
            size_in_rows: table.size_in_rows() as i32,
            has_unknown_senders: table.has_unknown_senders,
            columns: Columns::all().iter().map(|column| codec::encode(table, column, &mut writer)).collect(),
        })
    }
}

impl FetchedColumns {
    pub fn open(&self, column: Column) -> Result<PackedColumn> {
        PackedColumn::open(self.0.try_get("format")?, column, self.0.try_get(column.name())?)
    }

    pub fn bytes(&self) -> usize {
        (0..self.0.len()).filter_map(|column| Some(self.0.try_get_raw(column).ok()?.as_bytes().ok()?.len())).sum()
    }

    pub fn decode(&self, columns: &Columns) -> Result<Table> {
        let mut table = Table { has_unknown_senders: self.0.try_get("has_unknown_senders")?, ..Table::default() };
        for column in columns.iter() {
            self.open(column)?.decode_into(column, &mut table)?;
        }
        Ok(table)
    }
}

/// The names are quoted, so that a dimension may be named like a keyword of SQL.
fn names(columns: impl IntoIterator<Item = Column>) -> String {
    columns.into_iter().map(|column| format!("\"{}\"", column.name())).collect::<Vec<_>>().join(", ")
}

/// A chunk that replaces older chunks passes their `arrival`. With `None`, the chunk is the newest.
pub async fn insert_chunk(
    transaction: &mut Transaction,
    site: SiteId,
    chunk: &NewChunk,
    arrival: Option<i64>,
) -> Result<()> {
    let columns: Vec<String> =
        (1..=chunk.columns.len()).map(|position| format!("($11::bytea[])[{position}]")).collect();
    let statement = format!(
        "INSERT INTO detail (arrival, site, date, cell_bits, cell_number, page_views, events, weight, format,
                             has_unknown_senders, {})
         VALUES (coalesce($1, nextval('detail_arrival_seq')), $2, $3, $4, $5, $6, $7, $8, $9, $10, {})",
        names(Columns::all().iter()),
        columns.join(", ")
    );
    sqlx::query(AssertSqlSafe(statement))
        .bind(arrival)
        .bind(site)
        .bind(chunk.date)
        .bind(chunk.shard.bits)
        .bind(chunk.shard.number)
        .bind(chunk.page_views)
        .bind(chunk.events)
        .bind(chunk.size_in_rows)
        .bind(codec::FORMAT)
        .bind(chunk.has_unknown_senders)
        .bind(&chunk.columns)
        .execute(&mut **transaction)
        .await?;
    free_buffers(transaction);
    Ok(())
}

/// Without this, each pooled connection would keep a buffer as large as the largest chunk that it has carried.
pub fn free_buffers(transaction: &mut Transaction) {
    transaction.shrink_buffers();
}

/// The site's chunks on these dates, in order of date and then of arrival. The chunks of one merge arrive together,
/// and their order must not depend on Postgres's plan, since it is part of the cache's fingerprints.
pub async fn list(
    transaction: &mut Transaction,
    site: SiteId,
    dates: &RangeInclusive<NaiveDate>,
) -> Result<Vec<ChunkMeta>> {
    let query = sqlx::query_as(
        "SELECT id, arrival, date, cell_bits, cell_number, page_views, events, weight,
                users IS NOT NULL AS has_users, passive IS NOT NULL AS has_passive_rows,
                senders IS NOT NULL AS has_senders, has_unknown_senders
         FROM detail WHERE site = $1 AND date BETWEEN $2 AND $3 ORDER BY date, arrival, cell_bits, cell_number, id",
    );
    Ok(query.bind(site).bind(dates.start()).bind(dates.end()).fetch_all(&mut **transaction).await?)
}

/// Whether these dates have a chunk that is not in the current format yet.
pub async fn any_is_old(
    transaction: &mut Transaction,
    site: SiteId,
    dates: &RangeInclusive<NaiveDate>,
) -> Result<bool> {
    // Postgres uses a partial index only for a constant.
    let statement = format!(
        "SELECT EXISTS (SELECT FROM detail WHERE format < {} AND site = $1 AND date BETWEEN $2 AND $3)",
        codec::FORMAT
    );
    let query = sqlx::query_scalar(AssertSqlSafe(statement)).bind(site).bind(dates.start()).bind(dates.end());
    Ok(query.fetch_one(&mut **transaction).await?)
}

/// Streams columns of these chunks, in the order of `ids`. Postgres sends no faster than the caller reads.
pub fn fetch<C: Iterator<Item = Column>>(
    transaction: &mut Transaction,
    ids: Vec<Uuid>,
    columns: C,
) -> BoxStream<'_, Result<FetchedColumns>> {
    // LIMIT forces an index lookup for each chunk, whatever the planner estimates.
    let statement = format!(
        "SELECT d.* FROM unnest($1::uuid[]) WITH ORDINALITY w (id, position),
         LATERAL (SELECT format, has_unknown_senders, {} FROM detail WHERE id = w.id LIMIT 1) d ORDER BY w.position",
        names(columns)
    );
    sqlx::query(AssertSqlSafe(statement))
        .bind(ids)
        .fetch(&mut **transaction)
        .map_ok(FetchedColumns)
        .map_err(Error::from)
        .boxed()
}

pub async fn remove(transaction: &mut Transaction, ids: &[Uuid]) -> Result<()> {
    sqlx::query("DELETE FROM detail WHERE id = ANY($1)").bind(ids).execute(&mut **transaction).await?;
    Ok(())
}

/// Deletes the dates from `from` up to but excluding `to`, and returns their number of rows.
pub async fn delete(
    transaction: &mut Transaction,
    site: SiteId,
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
) -> Result<u64> {
    let query = sqlx::query_scalar(
        "WITH gone AS (DELETE FROM detail
                       WHERE site = $1 AND date >= coalesce($2, '-infinity'::date) AND date < coalesce($3, 'infinity'::date)
                       RETURNING page_views + events AS rows)
         SELECT coalesce(sum(rows), 0)::bigint FROM gone",
    );
    let rows: i64 = query.bind(site).bind(from).bind(to).fetch_one(&mut **transaction).await?;
    Ok(rows as u64)
}
