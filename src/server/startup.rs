//! Brings Redis and Postgres into step when a server starts. Either may have been replaced while it was stopped.
//!
//! This is only what concerns the whole installation. The ledger syncs each site when it is first used.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::config::StoreConfig;
use super::{Backend, doctor};
use crate::articles::totals::timestamp_all_changes;
use crate::catalog::sites;
use crate::error::Result;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SITES_AT_ONCE: usize = 8;

/// Syncs every site too, for a command that has replaced what a store holds under running servers.
pub async fn sync_stores_once(backend: &Backend) -> Result<()> {
    mark_unsynced(backend);
    sync_installation(backend).await?;
    let syncs = stream::iter(backend.catalog.sites()).map(|site| backend.ledger.sync_site(site.id).boxed());
    backend.postgres.while_up(syncs.buffer_unordered(SITES_AT_ONCE).try_collect()).await
}

/// Tries until both stores answer. `first_attempt` is dropped once the first attempt has ended.
pub async fn sync_stores(backend: Arc<Backend>, config: StoreConfig, first_attempt: oneshot::Sender<()>) {
    mark_unsynced(&backend);
    let outcome = sync_installation(&backend).await;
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
                mark_unsynced(&backend);
            }
            anyhow::Ok(sync_installation(&backend).await?)
        };
        let Err(error) = attempt.await else { return tracing::info!("both stores are in use") };
        let failure = format!("{error:#}");
        if failure != last_failure {
            tracing::warn!(error = failure, "waiting for a store");
        }
        last_failure = failure;
    }
}

fn mark_unsynced(backend: &Backend) {
    backend.ledger.mark_unsynced(backend.catalog.sites().iter().map(|site| site.id));
}

async fn sync_installation(backend: &Backend) -> Result<()> {
    let ledger = &backend.ledger;
    backend.postgres.check()?;
    ledger.check_redis().await?;
    let sync = async {
        let lost = ledger.lost_sites().await?;
        let mut findings = doctor::redis_settings(&backend.redis).await;
        findings.extend(doctor::lost_sites(lost.len()));
        for finding in findings.iter().filter(|finding| !finding.is_fine()) {
            tracing::warn!("{}", finding.message);
        }
        sites::add_retired(&mut *backend.postgres.pool.acquire().await?, &lost, backend.clock.now()).await?;
        // A kill may have come between a change to articles and its timestamp.
        timestamp_all_changes(ledger).await?;
        // Every other site is opened when it is made.
        let default = backend.catalog.site(sites::DEFAULT_SITE)?.id;
        ledger.sync_site(default).await?;
        ledger.open_site(default).await
    };
    backend.postgres.while_up(sync).await
}
