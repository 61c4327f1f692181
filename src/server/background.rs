//! What a server does in the background, beside its jobs.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::config::StoreConfig;
use super::{Backend, doctor};
use crate::articles::totals::date_changes;
use crate::catalog::sites;
use crate::catalog::sites::Site;
use crate::detail;
use crate::error::Result;
use crate::ledger::{PendingSites, SITES_ASKED_AT_ONCE, SiteId, SiteRef};

const TICK: Duration = Duration::from_secs(1);
/// After this, beacons matter more than what is left to do.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How soon a replica that is cut off from Postgres hears of a change.
const HEARING: Duration = Duration::from_millis(250);
const SITES_AT_ONCE: usize = 8;

/// If both stores answer, they are brought into step before this returns, unless that takes very long.
pub async fn start(backend: &Arc<Backend>, config: &StoreConfig) -> JoinSet<()> {
    // Before its first answer, so that a recovery knows to wait for it. Failing that, `stay_registered` goes on trying.
    let registered_at = backend.ledger.register(false).await.ok().map(|()| Instant::now());
    let mut tasks = JoinSet::new();
    let (tried, first_try) = oneshot::channel();
    tasks.spawn(meet_stores(backend.clone(), config.clone(), tried));
    tasks.spawn(for_ever(backend.clone(), |backend| async move { backend.ledger.replay_spool().await }));
    tasks.spawn(for_ever(backend.clone(), save_full_sites));
    tasks.spawn(for_ever(backend.clone(), |backend| async move { backend.ledger.truncate_spool_forever().await }));
    tasks.spawn(for_ever(backend.clone(), move |backend| stay_registered(backend, registered_at)));
    tasks.spawn(for_ever(backend.clone(), follow_catalog));
    tasks.spawn(for_ever(backend.clone(), announce_changes));
    tasks.spawn(for_ever(backend.clone(), hear_changes));
    tasks.spawn(for_ever(backend.clone(), watch_stores));
    tasks.spawn(for_ever(backend.clone(), save_key_uses));
    tasks.spawn(for_ever(backend.clone(), |backend| async move { backend.countries.watch_file().await }));
    let config = config.clone();
    tasks.spawn(for_ever(backend.clone(), move |backend| finish_upgrades(backend, config.clone())));
    let _ = timeout(LONGEST_WAIT, first_try).await;
    tasks
}

/// Starts the task again if it panics.
async fn for_ever<T: Future<Output = ()>>(backend: Arc<Backend>, task: impl Fn(Arc<Backend>) -> T) {
    while AssertUnwindSafe(task(backend.clone())).catch_unwind().await.is_err() {
        tracing::error!("a background task has panicked, and is started again");
        sleep(TICK).await;
    }
}

/// What a server does once, as soon as it has both stores. Either may have been replaced while it was stopped.
#[derive(Default)]
struct Meeting {
    /// `None` until the checks of the whole installation are done.
    sites_left: Option<Vec<Arc<Site>>>,
}

impl Meeting {
    async fn hold(&mut self, backend: &Backend) -> Result<()> {
        backend.postgres.check()?;
        backend.ledger.check_redis().await?;
        backend.postgres.while_up(self.go_on(backend)).await
    }

    async fn go_on(&mut self, backend: &Backend) -> Result<()> {
        let sites = match &self.sites_left {
            Some(sites) => sites.clone(),
            None => {
                check_installation(backend).await?;
                backend.catalog.sites()
            }
        };
        let with_history = backend.sites_with_history().await?;
        let permits = Semaphore::new(SITES_AT_ONCE);
        let update = |site: SiteRef| {
            let (ledger, permits, has_history) = (&backend.ledger, &permits, with_history.contains(&site.id));
            // Either way the running totals are cleared, as they may hold what a restored database lacks.
            async move {
                if !has_history && !ledger.has_unsaved(site.id).await? {
                    return ledger.site_redis(site.id).clear_caches().await;
                }
                let _permit = permits.acquire().await;
                ledger.open_site(site.id).await?;
                ledger.save(site.id).boxed().await?;
                date_changes(ledger, site.id).await?;
                ledger.site_redis(site.id).clear_caches().await
            }
        };
        let references: Vec<SiteRef> = sites.iter().map(|site| site.reference()).collect();
        let outcomes: Vec<Result<()>> =
            stream::iter(references).map(update).buffered(SITES_ASKED_AT_ONCE).collect().await;
        let failed = sites.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err());
        self.sites_left = Some(failed.map(|(site, _)| site.clone()).collect());
        outcomes.into_iter().find_map(Result::err).map_or(Ok(()), Err)
    }
}

async fn check_installation(backend: &Backend) -> Result<()> {
    let mut findings = doctor::redis_settings(backend).await;
    findings.extend(doctor::restore(backend).await?);
    for finding in findings.iter().filter(|finding| !finding.is_fine()) {
        tracing::warn!("{}", finding.message);
    }
    backend.ledger.open_site(backend.catalog.site(sites::DEFAULT_SITE)?.id).await?;
    let lost = backend.ledger.lost_sites().await?;
    sites::add_retired(&mut *backend.postgres.pool.acquire().await?, &lost, backend.clock.now()).await
}

/// For a command that has replaced what a store holds.
pub async fn meet_stores_once(backend: &Backend) -> Result<()> {
    Meeting::default().hold(backend).await
}

async fn meet_stores(backend: Arc<Backend>, config: StoreConfig, tried: oneshot::Sender<()>) {
    let mut meeting = Meeting::default();
    let outcome = meeting.hold(&backend).await;
    drop(tried);
    if outcome.is_ok() {
        return;
    }
    let mut last_failure = String::new();
    loop {
        sleep(TICK).await;
        let attempt = async {
            if !backend.postgres.is_admitted() {
                backend.open_database_late(&config).await?;
            }
            anyhow::Ok(meeting.hold(&backend).await?)
        };
        let Err(error) = attempt.await else { return tracing::info!("both stores are in use") };
        let failure = format!("{error:#}");
        if failure != last_failure {
            tracing::warn!(error = failure, "waiting for a store");
        }
        last_failure = failure;
    }
}

/// A restore upgrades an old backup's data by itself, but its command may be killed before it has finished.
async fn finish_upgrades(backend: Arc<Backend>, config: StoreConfig) {
    loop {
        backend.postgres.upgrade_needed().await;
        // This server's own connections count as away until the upgrade is done. Opening others does it.
        match Backend::open(&config, None, backend.clock.clone()).boxed().await {
            Ok(upgraded) => upgraded.close().await,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "the upgrade will be tried again"),
        }
    }
}

/// Only a save makes room in Redis, so none waits for the merge of detail that follows another.
async fn save_full_sites(backend: Arc<Backend>) {
    let (ledger, saved) = (&backend.ledger, PendingSites::default());
    tokio::join!(ledger.save_full_sites(&saved), detail::merge_pending(ledger, &saved));
}

async fn follow_catalog(backend: Arc<Backend>) {
    let mut followed = None;
    loop {
        sleep(TICK).await;
        backend.try_to_renew_day_keys().await;
        if backend.catalog.refresh().await.is_ok() && backend.catalog.version() != followed {
            followed = backend.catalog.version();
            let sites: HashSet<SiteId> = backend.catalog.sites().iter().map(|site| site.id).collect();
            backend.ledger.retain_queues(|id| sites.contains(&id));
        }
    }
}

async fn stay_registered(backend: Arc<Backend>, mut registered_at: Option<Instant>) {
    let ledger = &backend.ledger;
    loop {
        sleep(TICK).await;
        // A store that is away has been reported.
        let _ = ledger.register_others().await;
        if registered_at.is_none_or(|at| at.elapsed() >= HEARTBEAT) {
            registered_at = ledger.register(registered_at.is_none()).await.ok().map(|()| Instant::now());
        }
        if registered_at.is_some() {
            let _ = ledger.report_backlogs().await;
        }
    }
}

async fn announce_changes(backend: Arc<Backend>) {
    loop {
        backend.catalog_changed().await;
        while backend.announce_changes().await.is_err() {
            sleep(TICK).await;
        }
    }
}

/// It does not wait for a probe to fail, as a Postgres that hangs takes seconds to be found out.
async fn hear_changes(backend: Arc<Backend>) {
    let mut heard = Vec::new();
    loop {
        let pause = if backend.postgres.check().is_ok() { TICK } else { HEARING };
        sleep(pause).await;
        let _ = backend.hear_changes(&mut heard).await;
    }
}

async fn save_key_uses(backend: Arc<Backend>) {
    loop {
        sleep(TICK).await;
        // What Postgres does not take now stays due.
        let _ = backend.save_due_key_uses().await;
    }
}

/// Apart from the catalog's refresh, which itself relies on these probes to end if Postgres hangs.
async fn watch_stores(backend: Arc<Backend>) {
    loop {
        sleep(TICK).await;
        let (postgres, redis) = tokio::join!(backend.postgres.probe(), async {
            backend.redis.follow_sentinels().await;
            if backend.private_stores.is_some() { backend.ledger.check_redis().await } else { Ok(()) }
        });
        if let Some(stores) = backend.private_stores.as_ref().filter(|_| postgres.is_err() || redis.is_err())
            && let Err(error) = stores.ensure_running().await
        {
            tracing::error!("{error:#}");
        }
    }
}
