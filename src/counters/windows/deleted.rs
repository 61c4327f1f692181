//! The counts of counters that no longer have a definition.
//!
//! Spools, and replicas that do not know of a deletion yet, may still write such counts, so saves skip them.

use crate::error::Result;
use crate::ledger::{Ledger, Series, SiteId, Status};
use crate::stores::{Lock, Transaction};
use crate::{channel, series};

/// Whether the series belongs to a deleted counter. The caller holds the site's lock.
pub async fn is_deleted(transaction: &mut Transaction, site: SiteId, series: Series) -> Result<bool> {
    let Some(number) = series::custom_counter(series) else { return Ok(false) };
    let query = sqlx::query_scalar(
        "SELECT NOT EXISTS (SELECT FROM counters JOIN sites ON sites.name = counters.site
                            WHERE sites.id = $1 AND (definition ->> 'number')::smallint = $2)",
    );
    Ok(query.bind(site).bind(number).fetch_one(&mut **transaction).await?)
}

/// Deletes the saved tallies of the site's deleted counters, and returns how many there were.
pub async fn drop_deleted_counters(ledger: &Ledger, site: SiteId) -> Result<u64> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let (mut after, mut dropped) = (series::LAST_BUILT_IN_COUNTER, 0);
    while let Some(series) = next_series(&mut transaction, site, after).await? {
        if let Some(number) = series::custom_counter(series)
            && is_deleted(&mut transaction, site, series).await?
        {
            let intake = Status::ALL.map(|status| channel::counter(number).intake_key(status));
            let delete = sqlx::query(
                "WITH intake AS (DELETE FROM tallies WHERE site = $1 AND series = $3 AND key = ANY($4)),
                      files AS (DELETE FROM tallies WHERE site = $1 AND series = $5 AND key LIKE $6 || ':%')
                 DELETE FROM tallies WHERE site = $1 AND series = $2",
            );
            let delete = delete.bind(site).bind(series.id).bind(Series::INTAKE.id).bind(intake);
            let delete = delete.bind(series::FILES.id).bind(number.to_string());
            dropped += delete.execute(&mut *transaction).await?.rows_affected();
        }
        after = series;
    }
    transaction.commit().await?;
    Ok(dropped)
}

async fn next_series(transaction: &mut Transaction, site: SiteId, after: Series) -> Result<Option<Series>> {
    let query =
        sqlx::query_scalar("SELECT series FROM tallies WHERE site = $1 AND series > $2 ORDER BY series LIMIT 1");
    let id: Option<i16> = query.bind(site).bind(after.id).fetch_optional(&mut **transaction).await?;
    Ok(id.map(|id| series::stored(id, after.step)))
}
