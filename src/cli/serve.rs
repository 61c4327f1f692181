//! `hitmeter serve`.

use std::fmt::Write;
use std::io::Write as _;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::health::reachable;
use crate::server::{Config, Server};
use crate::time::Clock;

/// Descriptors needed beside those of clients.
const SPARE_FILES: u64 = 1024;

pub(super) async fn run(config: Config) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ =
        setrlimit(Resource::RLIMIT_NOFILE, soft.max(u64::from(config.max_connections) + SPARE_FILES).min(hard), hard);

    let stop_asked = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    tokio::pin!(stop_asked);
    loop {
        let server = tokio::select! {
            server = Server::start(config.clone(), Clock::system()) => server?,
            () = &mut stop_asked => return Ok(()),
        };
        // Nobody may be reading, and that is no reason to stop serving.
        let _ = std::io::stdout().write_all(greeting(&server)?.as_bytes());
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");
        tokio::select! {
            () = &mut stop_asked => {
                tracing::info!("stopping");
                server.stop().await;
                return Ok(());
            }
            () = server.replaced() => {
                tracing::info!("starting again, as the installation that has been restored");
                server.stop().await;
            }
        }
    }
}

fn greeting(server: &Server) -> Result<String, std::fmt::Error> {
    let mut text = format!("hitmeter is listening on http://{}\n", server.address());
    if let Some(stores) = &server.backend.private_stores {
        writeln!(
            text,
            "No DATABASE_URL or REDIS_URL is set, so private Postgres and Redis servers run in {}",
            stores.path.display()
        )?;
    }
    if let Some(key) = server.new_admin_key() {
        writeln!(text, "\nAdmin key, shown only this once: {key}")?;
    }
    let (url, key) =
        (format!("http://{}", reachable(server.address())), server.new_admin_key().unwrap_or("$HITMETER_ADMIN_KEY"));
    writeln!(text, "\nCount a hit:  curl -d url=/hello {url}/hit")?;
    writeln!(text, "Read it:      curl -H \"Authorization: Bearer {key}\" {url}/stats/daily")?;
    writeln!(text, "Dashboard:    {url}/\n")?;
    Ok(text)
}
