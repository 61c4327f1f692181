//! Repeats, after a restore, the erasures that were made after the backup.

use foldhash::HashSet;
use futures_util::TryStreamExt;
use sqlx::types::Json;

use super::erasure::label_hash;
use super::filter::END;
use crate::counters::CountersFeature;
use crate::error::Result;
use crate::ledger::{Ledger, SiteId};
use crate::stores::Transaction;

/// For each of a counter's labels, the hashes of the erased values. An empty set matches every value.
type ErasedLabels = Vec<HashSet<u64>>;

/// Repeats the erasures that the backup lacks, and returns the number of deleted rows. The restore has copied all
/// earlier erasures into the table `old_erasures`.
pub async fn erase_again(ledger: &Ledger, transaction: &mut Transaction) -> Result<u64> {
    let query = sqlx::query_as(
        "WITH missed AS (
             INSERT INTO past_erasures
             TABLE old_erasures EXCEPT TABLE past_erasures
             EXCEPT SELECT name, series, erased_at, labels FROM erasures JOIN sites ON sites.id = site
             RETURNING *
         )
         SELECT id, series, jsonb_agg(labels) FROM missed JOIN sites ON name = site GROUP BY id, series",
    );
    let missed: Vec<(SiteId, i16, Json<Vec<ErasedLabels>>)> = query.fetch_all(&mut **transaction).await?;
    let mut rows = 0;
    for (site, series, erasures) in missed {
        rows += erase_by_hashes(ledger, transaction, site, series, &erasures).await?;
    }
    Ok(rows)
}

/// Repeats the erasures of one counter from the hashes of their labels. The caller has locked all tables.
async fn erase_by_hashes(
    ledger: &Ledger,
    transaction: &mut Transaction,
    site: SiteId,
    series: i16,
    erasures: &[ErasedLabels],
) -> Result<u64> {
    let query = sqlx::query_scalar::<_, String>("SELECT DISTINCT key FROM tallies WHERE site = $1 AND series = $2");
    let (mut keys, mut erased) = (query.bind(site).bind(series).fetch(&mut **transaction), Vec::new());
    while let Some(key) = keys.try_next().await? {
        let hashes: Vec<u64> =
            key.split(END).map(|value| label_hash(&ledger.feature::<CountersFeature>().label_key, value)).collect();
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
