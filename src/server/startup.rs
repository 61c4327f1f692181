//! Brings Redis and Postgres into step when a server starts. Either may have been replaced while it was stopped.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;

use super::config::StoreConfig;
use super::{Backend, doctor};
use crate::articles::totals::timestamp_changes;
use crate::catalog::sites;
use crate::error::Result;
use crate::ledger::{SITES_ASKED_AT_ONCE, SiteId};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SITES_AT_ONCE: usize = 8;

/// The progress of the sync, so that a retry does only what has failed.
#[derive(Default)]
struct StoreSync {
    /// `None` until the checks of the whole installation are done.
    sites_left: Option<Vec<SiteId>>,
}

/// Makes one attempt, for a command that has replaced what a store holds.
pub async fn sync_stores_once(backend: &Backend) -> Result<()> {
    StoreSync::default().attempt(backend).await
}

/// Tries until both stores answer. `first_attempt` is dropped once the first attempt has ended.
pub async fn sync_stores(backend: Arc<Backend>, config: StoreConfig, first_attempt: oneshot::Sender<()>) {
    let mut sync = StoreSync::default();
    let outcome = sync.attempt(&backend).await;
    drop(first_attempt);
    if outcome.is_ok() {
        return;
    }
    let mut last_failure = String::new();
    loop {
        sleep(RETRY_PAUSE).await;
        let attempt = async {
            if !backend.postgres.is_ready() {
                backend.open_database_late(&config).await?;
            }
            anyhow::Ok(sync.attempt(&backend).await?)
        };
        let Err(error) = attempt.await else { return tracing::info!("both stores are in use") };
        let failure = format!("{error:#}");
        if failure != last_failure {
            tracing::warn!(error = failure, "waiting for a store");
        }
        last_failure = failure;
    }
}

impl StoreSync {
    async fn attempt(&mut self, backend: &Backend) -> Result<()> {
        backend.postgres.check()?;
        backend.ledger.check_redis().await?;
        backend.postgres.while_up(self.sync_what_is_left(backend)).await
    }

    async fn sync_what_is_left(&mut self, backend: &Backend) -> Result<()> {
        let sites = match &self.sites_left {
            Some(sites) => sites.clone(),
            None => {
                check_installation(backend).await?;
                backend.catalog.sites().iter().map(|site| site.id).collect()
            }
        };
        let with_history = backend.sites_with_history().await?;
        let permits = Semaphore::new(SITES_AT_ONCE);
        let sync = |site| sync_site(backend, site, with_history.contains(&site), &permits);
        let outcomes: Vec<Result<()>> =
            stream::iter(sites.clone()).map(sync).buffered(SITES_ASKED_AT_ONCE).collect().await;
        let failed = sites.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err());
        self.sites_left = Some(failed.map(|(site, _)| site).collect());
        outcomes.into_iter().collect()
    }
}

async fn sync_site(backend: &Backend, site: SiteId, has_history: bool, permits: &Semaphore) -> Result<()> {
    let ledger = &backend.ledger;
    if has_history || ledger.has_unsaved(site).await? {
        let _permit = permits.acquire().await;
        ledger.open_site(site).await?;
        // Boxed, or the future of every empty site would be as large as a save.
        ledger.save(site).boxed().await?;
        // A kill may have come between a change to articles and its timestamp.
        timestamp_changes(ledger, site).await?;
    }
    // The cached totals may include events that a restored database lacks.
    ledger.site_redis(site).clear_caches().await
}

async fn check_installation(backend: &Backend) -> Result<()> {
    let mut findings = doctor::redis_settings(&backend.redis).await;
    findings.extend(doctor::restore(backend).await?);
    for finding in findings.iter().filter(|finding| !finding.is_fine()) {
        tracing::warn!("{}", finding.message);
    }
    backend.ledger.open_site(backend.catalog.site(sites::DEFAULT_SITE)?.id).await?;
    let lost = backend.ledger.lost_sites().await?;
    sites::add_retired(&mut *backend.postgres.pool.acquire().await?, &lost, backend.clock.now()).await
}
