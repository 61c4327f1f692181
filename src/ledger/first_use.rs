//! Postgres may have been restored while the server was stopped. Redis then has retry ids and caches of events that
//! Postgres lacks. Each site is checked for that when it is first used, so a start does no work for each site.

use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::divergence::lacks_saved_events_text;
use super::postgres::LineageRow;
use super::recovery::is_ahead;
use super::{Ledger, SiteId};
use crate::error::Result;

/// Events must count while Postgres hangs, so they wait only this long for a sync.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// Resolves once a running sync has ended, or has taken [`MAX_WAIT`].
type Wait = Shared<BoxFuture<'static, ()>>;

/// The sites that have not been synced since the start, each with its sync if one is running.
#[derive(Default)]
pub(super) struct UnsyncedSites(Mutex<HashMap<SiteId, Option<Wait>>>);

impl Ledger {
    pub fn mark_unsynced(&self, sites: impl Iterator<Item = SiteId>) {
        *self.unsynced.0.lock() = sites.map(|site| (site, None)).collect();
    }

    /// Call this before relying on the site's retry ids or caches in Redis. If a store is away, a later call syncs.
    pub async fn sync_on_first_use(&self, site: SiteId) {
        let wait = match self.unsynced.0.lock().get_mut(&site) {
            Some(running) if self.postgres.check().is_ok() => {
                running.get_or_insert_with(|| self.spawn_sync(site)).clone()
            }
            _ => return,
        };
        wait.await;
    }

    fn spawn_sync(&self, site: SiteId) -> Wait {
        let ledger = self.this.upgrade().expect("the ledger is in use");
        let task = tokio::spawn(async move {
            if ledger.postgres.while_up(ledger.sync_site(site)).await.is_err() {
                ledger.unsynced.0.lock().entry(site).and_modify(|running| *running = None);
            }
        });
        timeout(MAX_WAIT, task).map(drop).boxed().shared()
    }

    /// Like [`sync_on_first_use`](Self::sync_on_first_use), for a caller that needs both stores anyway.
    pub async fn sync_site(&self, site: SiteId) -> Result<()> {
        if !self.unsynced.0.lock().contains_key(&site) {
            return Ok(());
        }
        // Redis is read first, so that a save which is running cannot make it seem ahead.
        let redis = self.site_redis(site);
        let state = redis.lineage().await?;
        if state.last_unlinked.is_some() {
            let recorded = LineageRow::read(&mut *self.postgres.pool.acquire().await?, site).await?;
            let is_in_step = recorded.accepts(state.last_unlinked.map(|mark| mark.id)) && !is_ahead(&state, &recorded);
            if !is_in_step && self.lacks_saved_events(site).await? {
                tracing::warn!("{}", lacks_saved_events_text(&self.names.of(site)));
            }
            if !is_in_step {
                self.recover(site).await?;
            }
            // Even with no event lost, a cache may have a change that Postgres lacks, made by a revision.
            redis.clear_caches().await?;
        }
        self.unsynced.0.lock().remove(&site);
        Ok(())
    }
}
