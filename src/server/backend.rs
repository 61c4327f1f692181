//! The state that routes, jobs and commands share.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::agent::Agents;
use crate::catalog::Catalog;
use crate::catalog::installation::Installation;
use crate::catalog::sites::Site;
use crate::country::Countries;
use crate::engine::Articles;
use crate::engine::{Engine, Event, Receipt};
use crate::error::Result;
use crate::http::Gate;
use crate::jobs::Runner;
use crate::metrics::Metrics;
use crate::server::config::StoreConfig;
use crate::stores::PrivateStores;
use crate::time::{Clock, Zone};

/// The stores, opened: all that a command needs.
pub struct Core {
    pub clock: Clock,
    /// The scheduler's.
    pub zone: Zone,
    pub installation: Installation,
    pub engine: Arc<Engine>,
    pub catalog: Catalog,
    pub metrics: Arc<Metrics>,
    pub agents: Agents,
    pub countries: Countries,
    pub private_stores: Option<PrivateStores>,
    /// Whether a server has run on this data folder and these stores, which lets it start without them.
    pub(super) has_run_here: bool,
}

/// A running server's state.
pub struct App {
    pub(super) core: Core,
    pub gate: Gate,
    pub articles: Articles,
    pub jobs: Runner,
    pub batches: Semaphore,
    pub read_timeout: Duration,
    pub retry_seconds: i64,
}

impl Core {
    /// Opens the stores for a command, runs it, and closes them however it ends.
    pub async fn with<T>(
        config: &StoreConfig,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let core = Self::open(config, None, Clock::system()).await?;
        if let Some(stores) = core.private_stores.as_ref().filter(|stores| stores.are_new) {
            let path = stores.path.display();
            eprintln!("made new, empty stores in {path}; to reach a server's, give its --data-dir or store URLs");
        }
        let outcome = tokio::select! {
            outcome = command(&core) => outcome,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        core.close().await;
        outcome
    }

    /// Queues events at once, and resolves when they are in Redis or the spool.
    pub fn write(&self, site: &Site, events: Vec<Event>) -> impl Future<Output = Result<Receipt>> + use<> {
        self.engine.write(site.reference(), &site.name, events)
    }

    pub async fn close(&self) {
        self.engine.drain().await;
        self.engine.postgres.close().await;
        if let Some(stores) = &self.private_stores {
            stores.release();
        }
    }
}

impl Deref for App {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}
