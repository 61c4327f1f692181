//! Moving saved tallies to other keys: counts add, and sketches union.

use crate::error::Result;
use crate::ledger::{Ledger, NewKeys, Series, SiteId, move_rows, tallies};
use crate::stores::{Lock, Transaction, WITHOUT_TIME_LIMITS};
use crate::time::{DAY, Range, Step};

/// Keys that are looked at, and at most moved, under one hold of the site's lock.
const CHUNK: i64 = 500;

/// Which keys get which names.
pub struct Renaming<'a> {
    /// Series of days that are rolled up into months.
    pub series: &'a [Series],
    /// A pattern for Postgres that matches at least every key which `new_name` changes.
    pub candidates: &'a str,
    pub new_name: fn(Series, &str) -> Option<String>,
}

#[derive(sqlx::FromRow)]
struct TallyKey {
    bucket: i64,
    key: String,
}

/// Renames all that the site has saved so far, and gives the number of rows moved. It is safe
/// to repeat, to overlap and to stop at any point.
///
/// Only the roll-ups are searched, as they have far fewer rows. That misses no day, because a
/// month's row is always written, and moved, in one transaction with those of its days.
pub async fn rename_keys(ledger: &Ledger, site: SiteId, renaming: &Renaming<'_>) -> Result<usize> {
    let mut moved = 0;
    for rollup in rollups_with_candidates(ledger, site, renaming).await? {
        let mut after = TallyKey { bucket: i64::MIN, key: String::new() };
        loop {
            let candidates = next_candidates(ledger, site, rollup, renaming, &after).await?;
            for keys in candidates.chunk_by(|a, b| a.bucket == b.bucket) {
                moved += rename_in_bucket(ledger, site, rollup, renaming, keys).await?;
            }
            let Some(last) = candidates.into_iter().next_back() else { break };
            after = last;
        }
    }
    Ok(moved)
}

/// A search for old spellings may read a whole history, which a host's statement timeout would stop at every try.
async fn long_read(ledger: &Ledger) -> Result<Transaction> {
    let mut snapshot = ledger.postgres.snapshot().await?;
    sqlx::raw_sql(WITHOUT_TIME_LIMITS).execute(&mut *snapshot).await?;
    Ok(snapshot)
}

/// One query, which for most sites is the only one.
async fn rollups_with_candidates(ledger: &Ledger, site: SiteId, renaming: &Renaming<'_>) -> Result<Vec<Series>> {
    let mut rollups = Vec::new();
    for series in renaming.series {
        rollups.extend(series.rollups().iter().map(|step| series.at(*step)));
    }
    // LIMIT keeps this an index scan for each roll-up, whatever the planner believes about the table.
    let positions: Vec<i64> = sqlx::query_scalar(
        "SELECT r.position FROM unnest($2::smallint[], $3::smallint[]) WITH ORDINALITY r (series, step, position),
         LATERAL (SELECT FROM tallies WHERE site = $1 AND series = r.series AND step = r.step AND key ~ $4
                  ORDER BY bucket, key LIMIT 1) t
         ORDER BY 1",
    )
    .bind(site)
    .bind(rollups.iter().map(|rollup| rollup.id).collect::<Vec<_>>())
    .bind(rollups.iter().map(|rollup| rollup.step.code()).collect::<Vec<_>>())
    .bind(renaming.candidates)
    .fetch_all(&mut *long_read(ledger).await?)
    .await?;
    Ok(positions.into_iter().map(|position| rollups[position as usize - 1]).collect())
}

async fn next_candidates(
    ledger: &Ledger,
    site: SiteId,
    rollup: Series,
    renaming: &Renaming<'_>,
    after: &TallyKey,
) -> Result<Vec<TallyKey>> {
    let keys = sqlx::query_as(
        "SELECT bucket, key FROM tallies
         WHERE site = $1 AND series = $2 AND step = $3 AND (bucket, key) > ($4, $5) AND key ~ $6
         ORDER BY bucket, key LIMIT $7",
    )
    .bind(site)
    .bind(rollup.id)
    .bind(rollup.step.code())
    .bind(after.bucket)
    .bind(&after.key)
    .bind(renaming.candidates)
    .bind(CHUNK)
    .fetch_all(&mut *long_read(ledger).await?)
    .await?;
    Ok(keys)
}

/// `keys` are all in one bucket of `rollup`.
async fn rename_in_bucket(
    ledger: &Ledger,
    site: SiteId,
    rollup: Series,
    renaming: &Renaming<'_>,
    keys: &[TallyKey],
) -> Result<usize> {
    let mut names = NewKeys::default();
    for tally in keys {
        if let Some(new) = (renaming.new_name)(rollup, &tally.key) {
            names.insert(tally.key.as_str(), new);
        }
    }
    if names.is_empty() {
        return Ok(0);
    }
    let bucket = keys[0].bucket;
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let mut moved = move_rows(&mut transaction, site, rollup, &[bucket], &names).await?;
    if rollup.step == Step::Month {
        let days = rollup.at(Step::Day);
        // Wider than any month, since its days may have been cut by other rules of the zone. A
        // neighbour's day that is caught as well only moves before its own month does.
        let around = Range { from: bucket - DAY, to: bucket + 32 * DAY };
        for day in tallies::buckets(&mut transaction, site, days, around).await? {
            moved += move_rows(&mut transaction, site, days, &[day], &names).await?;
        }
    }
    transaction.commit().await?;
    Ok(moved)
}
