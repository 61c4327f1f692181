//! Deletes the dates that a site no longer keeps.

use chrono::NaiveDate;
use sqlx::PgConnection;

use super::chunks;
use crate::error::Result;
use crate::ledger::{Ledger, SiteId};
use crate::stores::Lock;

#[derive(sqlx::FromRow)]
pub struct SavedDetail {
    pub rows: i64,
    pub first_date: NaiveDate,
    pub last_date: NaiveDate,
}

/// Sums up the saved detail from `from` up to but excluding `before`. Returns `None` if there is none.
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

/// Deletes the dates before `first_kept`, or with `None` all dates. Returns the number of rows deleted.
pub async fn expire_detail(ledger: &Ledger, site: SiteId, first_kept: Option<NaiveDate>) -> Result<u64> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let rows = chunks::delete(&mut transaction, site, None, first_kept).await?;
    transaction.commit().await?;
    Ok(rows)
}
