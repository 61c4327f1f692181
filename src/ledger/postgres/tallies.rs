//! The table `tallies`. Whatever writes here holds the site's lock.
//!
//! Unless a function says otherwise, it takes and gives bucket starts as they are stored, which may follow earlier
//! rules of the time zone: see [`Range::stored_starts`].

use sqlx::PgConnection;

use crate::error::Result;
use crate::ledger::{Series, SiteId, SiteRef, Sketch, Tally};
use crate::stores::Transaction;
use crate::time::Range;

/// For fewer keys, [`find_new`] costs more than it saves.
pub const KEYS_WORTH_A_SCAN: usize = 200;

#[derive(sqlx::FromRow)]
pub struct TallyRow {
    bucket: i64,
    key: String,
    count: i64,
    visitors: Option<Vec<u8>>,
    addresses: Option<Vec<u8>>,
}

impl From<TallyRow> for Tally {
    fn from(TallyRow { bucket, key, count, visitors, addresses }: TallyRow) -> Self {
        Self { bucket, key, count, sketches: [visitors.map(Sketch), addresses.map(Sketch)] }
    }
}

/// In order of bucket, then key.
pub async fn select(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<Vec<Tally>> {
    let rows: Vec<TallyRow> = sqlx::query_as(
        "SELECT bucket, key, count, visitors, addresses FROM tallies
         WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5 ORDER BY bucket, key",
    )
    .bind(site)
    .bind(series.id)
    .bind(series.step.code())
    .bind(range.from)
    .bind(range.to)
    .fetch_all(&mut **transaction)
    .await?;
    Ok(rows.into_iter().map(Tally::from).collect())
}

/// The tallies of a range, in order of bucket. Both the range and the buckets follow the time zone's current rules.
pub async fn select_current(
    transaction: &mut Transaction,
    site: SiteRef,
    series: Series,
    range: Range,
) -> Result<Vec<Tally>> {
    let mut tallies = select(transaction, site.id, series, range.stored_starts(series.step, site.zone)).await?;
    Tally::move_to_current_buckets(&mut tallies, series.step, site.zone);
    Ok(tallies)
}

/// For each of these ascending keys, whether one scan of the index shows that the bucket lacks it. The scan reads no
/// more entries than there are keys, so in a large bucket it may show nothing of the later keys.
pub async fn find_new(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    bucket: i64,
    keys: &[&str],
) -> Result<Vec<bool>> {
    if keys.len() < KEYS_WORTH_A_SCAN {
        return Ok(vec![false; keys.len()]);
    }
    // The subqueries hide their values from the planner, which then reads the primary key in order.
    let query = sqlx::query_scalar(
        "SELECT ARRAY(SELECT key FROM tallies WHERE site = $1 AND series = (SELECT $2) AND step = $3 AND bucket = $4
                      AND key BETWEEN $5 AND $6 ORDER BY key LIMIT (SELECT $7))",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(bucket);
    let query = query.bind(keys.first()).bind(keys.last()).bind(keys.len() as i64);
    let saved: Vec<String> = query.fetch_one(&mut **transaction).await?;
    let is_complete = saved.len() < keys.len();
    let mut saved = saved.iter().map(String::as_str).peekable();
    let is_new = |key: &&str| {
        while saved.next_if(|saved| saved < key).is_some() {}
        saved.peek().map_or(is_complete, |next| next != key)
    };
    Ok(keys.iter().map(is_new).collect())
}

/// The sum of the counts of all keys. It must fit in 64 bits.
pub async fn sum(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<i64> {
    let query = sqlx::query_scalar(
        "SELECT coalesce(sum(count), 0)::bigint FROM tallies
         WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.fetch_one(&mut **transaction).await?)
}

/// The first bucket in the range. It avoids `min`, for which Postgres may read the whole series until it has
/// statistics. `ORDER BY` with `LIMIT 1` stops at the index's first entry.
pub async fn first_bucket(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    range: Range,
) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT bucket FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5
         ORDER BY bucket LIMIT 1",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.fetch_optional(&mut **transaction).await?)
}

/// The first bucket that has any of these keys.
pub async fn first_bucket_with(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    keys: &[String],
) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT bucket FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND key = ANY($4)
         ORDER BY bucket LIMIT 1",
    );
    Ok(query.bind(site).bind(series.id).bind(series.step.code()).bind(keys).fetch_optional(&mut **transaction).await?)
}

/// The distinct buckets, in order. The query is a skip scan: it reads one index entry for each bucket.
pub async fn buckets(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "WITH RECURSIVE hops (bucket) AS (
             (SELECT bucket FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4
              ORDER BY bucket LIMIT 1)
             UNION ALL
             SELECT (SELECT bucket FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket > h.bucket
                     ORDER BY bucket LIMIT 1)
             FROM hops h WHERE h.bucket < $5
         )
         SELECT bucket FROM hops WHERE bucket < $5 ORDER BY bucket",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.fetch_all(&mut **transaction).await?)
}

pub async fn delete(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<u64> {
    let query = sqlx::query(
        "DELETE FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.execute(&mut **transaction).await?.rows_affected())
}

/// Deletes the tallies whose counts have all been taken away.
pub async fn delete_zeros(transaction: &mut Transaction, site: SiteId, series: Series) -> Result<()> {
    let query = sqlx::query("DELETE FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND count = 0");
    query.bind(site).bind(series.id).bind(series.step.code()).execute(&mut **transaction).await?;
    Ok(())
}

/// The first bucket in the range that any site has.
pub async fn first_bucket_of_any_site(
    connection: &mut PgConnection,
    series: Series,
    range: Range,
) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT min(bucket) FROM sites, LATERAL (
             SELECT bucket FROM tallies WHERE site = sites.id AND series = $1 AND step = $2
             AND bucket >= $3 AND bucket < $4 ORDER BY bucket LIMIT 1
         ) first",
    );
    let query = query.bind(series.id).bind(series.step.code());
    Ok(query.bind(range.from).bind(range.to).fetch_one(connection).await?)
}

/// Whether the site has tallies of the series, at any step.
pub async fn has_any(transaction: &mut Transaction, site: SiteId, series: Series) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM tallies WHERE site = $1 AND series = $2)");
    Ok(query.bind(site).bind(series.id).fetch_one(&mut **transaction).await?)
}
