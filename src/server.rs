//! A running service: the listener and the tasks behind it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::app::App;
use crate::config::Config;
use crate::time::Clock;
use crate::{doctor, http, jobs, keys};

const TICK: Duration = Duration::from_secs(1);
const BACKLOG: u32 = 4096;

/// A running hitmeter. Dropping it ends its tasks; [`stop`](Self::stop) also waits for them.
pub struct Server {
    pub(crate) app: Arc<App>,
    address: SocketAddr,
    new_admin_key: Option<String>,
    stop_listening: DropGuard,
    listening: JoinHandle<()>,
    scheduler: jobs::Scheduler,
    background: JoinSet<()>,
}

impl Server {
    /// Opens the stores, migrates the database and starts to serve.
    ///
    /// # Errors
    ///
    /// If a setting is wrong or a store cannot be reached. The message says what to change.
    pub async fn start(config: Config, clock: Clock) -> anyhow::Result<Self> {
        let listener = listen(config.listen)
            .with_context(|| format!("set HITMETER_LISTEN to a free address; cannot listen on {}", config.listen))?;
        let app = Arc::new(App::open(&config, clock).await?);
        for finding in doctor::redis_settings(&app).await.into_iter().filter(|finding| !finding.is_fine()) {
            tracing::warn!("{}", finding.message);
        }
        let scheduler = jobs::Scheduler::start(&app);
        let new_admin_key = if app.gate.has_chosen_key() { None } else { keys::create_first_admin(&app).await? };

        let mut background = JoinSet::new();
        let engine = app.engine.clone();
        background.spawn(async move { engine.replay_spool().await });
        background.spawn(follow_catalog(app.clone()));
        background.spawn(watch_stores(app.clone()));

        let (address, stop) = (listener.local_addr()?, CancellationToken::new());
        let listening = tokio::spawn(http::serve(app.clone(), listener, config.max_connections as usize, stop.clone()));
        let new_admin_key = new_admin_key.map(|new| new.key);
        Ok(Self { app, address, new_admin_key, stop_listening: stop.drop_guard(), listening, scheduler, background })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The admin key, if this start made it. It cannot be had again.
    pub fn new_admin_key(&self) -> Option<&str> {
        self.new_admin_key.as_deref()
    }

    /// Answers the requests that it has taken, and stops.
    pub async fn stop(mut self) {
        drop(self.stop_listening);
        let _ = tokio::join!(self.listening, self.scheduler.stop());
        self.background.shutdown().await;
        self.app.close().await;
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn follow_catalog(app: Arc<App>) {
    loop {
        tokio::time::sleep(TICK).await;
        if app.catalog.refresh().await.is_ok() {
            let sites = app.catalog.sites();
            app.engine.retain_lanes(|id| sites.iter().any(|site| site.id == id));
        }
    }
}

/// Apart from the catalog's refresh, which itself relies on these probes to end if Postgres hangs.
async fn watch_stores(app: Arc<App>) {
    loop {
        tokio::time::sleep(TICK).await;
        let (postgres, redis) = tokio::join!(app.engine.postgres.probe(), async {
            app.engine.redis.follow_sentinels().await;
            if app.private_stores.is_some() { app.check_redis().await } else { Ok(()) }
        });
        if let Some(stores) = app.private_stores.as_ref().filter(|_| postgres.is_err() || redis.is_err())
            && let Err(error) = stores.ensure_running().await
        {
            tracing::error!("{error:#}");
        }
    }
}
