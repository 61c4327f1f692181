//! Detects that Redis is ahead of Postgres, as it is after the database has been restored from a backup.

use foldhash::HashSet;

use super::{Ledger, NO_SITE, SiteId, marks};
use crate::error::Result;

pub const REDIS_IS_AHEAD: &str = "Redis is ahead of Postgres, as after a restore from a backup";

/// What to tell the operator about a site that [`Ledger::lacks_saved_events`].
pub fn lacks_saved_events_text(site: &str) -> String {
    format!(
        "{REDIS_IS_AHEAD}: Postgres lacks events that were saved for site {site}. They count if you send them again"
    )
}

impl Ledger {
    /// Opens a new site, and adds its id to a set in Redis. [`lost_sites`](Self::lost_sites) compares that set with
    /// Postgres.
    pub async fn open_new_site(&self, site: SiteId) -> Result<()> {
        self.site_redis(site).add_site_id().await?;
        self.open_site(site).await
    }

    /// The sites of which Postgres holds any tally.
    pub async fn sites_with_tallies(&self) -> Result<HashSet<SiteId>> {
        // LIMIT keeps this a lookup for each site, whatever the planner believes about the table.
        let query = sqlx::query_scalar(
            "SELECT id FROM sites,
             LATERAL (SELECT FROM tallies WHERE site = sites.id ORDER BY series, step, bucket, key LIMIT 1) found",
        );
        let sites: Vec<SiteId> = query.fetch_all(&mut *self.postgres.snapshot().await?).await?;
        Ok(sites.into_iter().collect())
    }

    /// Whether Redis has removed a generation as saved, although Postgres has no record of it.
    pub async fn lacks_saved_events(&self, site: SiteId) -> Result<bool> {
        let Some(last_unlinked) = self.site_redis(site).lineage().await?.last_unlinked else { return Ok(false) };
        let recorded = marks::recorded(&mut self.postgres.snapshot().await?, site, [last_unlinked]).await?;
        Ok(!recorded.covers(last_unlinked))
    }

    /// The ids of sites that Redis knows and Postgres does not. A new site enters Postgres first, and this asks Redis
    /// first, so a site that is just being made is not listed.
    pub async fn lost_sites(&self) -> Result<Vec<SiteId>> {
        let in_redis = self.site_redis(NO_SITE).site_ids().await?;
        let query = sqlx::query_scalar(
            "SELECT unnest($1::integer[]) EXCEPT SELECT id FROM sites EXCEPT SELECT id FROM retired_sites",
        );
        Ok(query.bind(in_redis).fetch_all(&self.postgres.pool).await?)
    }
}
