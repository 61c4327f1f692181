//! What a shorter retention would remove, and what a restore must remove again.

use chrono::NaiveDate;
use foldhash::HashSet;
use futures_util::TryStreamExt;
use sqlx::PgConnection;

use super::windows::label_hash;
use super::{END, Ledger, Series, SiteId};
use crate::error::Result;
use crate::stores::Transaction;
use crate::time::Range;

#[derive(sqlx::FromRow)]
pub struct SavedDetail {
    pub rows: i64,
    pub first_date: NaiveDate,
    pub last_date: NaiveDate,
}

/// For each of a counter's labels, the hashes of the erased values. One with none takes in all.
pub type ErasedLabels = Vec<HashSet<u64>>;

impl Ledger {
    /// What the site has from the date `from` up to `before`, or to the end without one.
    pub async fn saved_detail(
        connection: &mut PgConnection,
        site: SiteId,
        from: NaiveDate,
        before: Option<NaiveDate>,
    ) -> Result<Option<SavedDetail>> {
        let query = sqlx::query_as(
            "SELECT sum(page_views + events)::bigint AS rows, min(date) AS first_date, max(date) AS last_date
             FROM detail WHERE site = $1 AND date >= $2 AND date < coalesce($3, 'infinity'::date) HAVING count(*) > 0",
        );
        Ok(query.bind(site).bind(from).bind(before).fetch_optional(connection).await?)
    }

    /// The first minute in the range that any site has saved.
    pub async fn first_saved_minute(connection: &mut PgConnection, range: Range) -> Result<Option<i64>> {
        let query = sqlx::query_scalar(
            "SELECT min(bucket) FROM sites, LATERAL (
                 SELECT bucket FROM tallies WHERE site = sites.id AND series = $1 AND step = $2
                 AND bucket >= $3 AND bucket < $4 ORDER BY bucket LIMIT 1
             ) first",
        );
        let query = query.bind(Series::MINUTES.id).bind(Series::MINUTES.step.code());
        Ok(query.bind(range.from).bind(range.to).fetch_one(connection).await?)
    }

    /// Repeats erasures of one counter, of which only hashes are known. The caller has locked all tables.
    pub async fn erase_again(
        &self,
        transaction: &mut Transaction,
        site: SiteId,
        series: i16,
        erasures: &[ErasedLabels],
    ) -> Result<u64> {
        let query = sqlx::query_scalar::<_, String>("SELECT DISTINCT key FROM tallies WHERE site = $1 AND series = $2");
        let (mut keys, mut erased) = (query.bind(site).bind(series).fetch(&mut **transaction), Vec::new());
        while let Some(key) = keys.try_next().await? {
            let hashes: Vec<u64> = key.split(END).map(|value| label_hash(&self.pseudonym_key, value)).collect();
            let covers = |labels: &ErasedLabels| {
                labels.iter().zip(&hashes).all(|(values, hash)| values.is_empty() || values.contains(hash))
            };
            if erasures.iter().any(covers) {
                erased.push(key);
            }
        }
        drop(keys);
        let delete =
            sqlx::query("DELETE FROM tallies WHERE site = $1 AND series = $2 AND key IN (SELECT unnest($3::text[]))");
        Ok(delete.bind(site).bind(series).bind(erased).execute(&mut **transaction).await?.rows_affected())
    }
}
