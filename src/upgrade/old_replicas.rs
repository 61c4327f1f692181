//! Finds the processes of an old release that still use the stores. It only reads, so they go on unharmed.
//!
//! - In Postgres, a server asks for the catalog's version each second, and all of its sessions are named `hitmeter`.
//!   This release adds its version to that name. A pooler keeps the sessions of a process that has stopped, so only a
//!   session that does something counts.
//! - In Redis, a server that is cut off from Postgres shows by the batches that it writes.
//! - In the data folder, a server that is cut off from Redis holds the lock of its spool file.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use super::spool::locked_spool_files;
use crate::error::{Error, Result};
use crate::ledger::{SITES_ASKED_AT_ONCE, SiteId};
use crate::stores::{Redis, Script, redis_advice};

/// Longer than the pause between an old server's questions.
const WATCH_FOR: Duration = Duration::from_millis(1500);
/// Behind a pooler, the next client's statement soon hides the one before.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// How releases 0.1.0 and 0.2.0 ask for the catalog's version. These queries identify an old server even if a pooler
/// has changed its session's name.
const OLD_PROBES: [&str; 2] = [
    "SELECT catalog_version FROM installation",
    "SET LOCAL lock_timeout = '2s'; SELECT id, catalog_version, restored_over FROM installation",
];

/// Postgres hides what the session of another role is doing, so its name alone must decide.
const OLD_SESSIONS: &str = "
    SELECT format('the Postgres session %s of user %s, from %s', pid, usename,
                  coalesce(client_hostname, host(client_addr), CASE WHEN client_port = -1 THEN 'a local socket' END,
                           'a hidden address'))
    FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND CASE
        WHEN application_name ~ '^hitmeter( - |$)' THEN state IS DISTINCT FROM 'idle' OR query_start > now()
        ELSE query = ANY($1) AND query_start > now() END";

/// Reply: each writer of the open generation, with its last batch. Only old releases write `stamp`.
static OLD_WRITERS: LazyLock<Script> = LazyLock::new(|| {
    let source = "local stamp, open = unpack(redis.call('HMGET', KEYS[1], 'stamp', 'open'))
                  if not (stamp and open) then return {} end
                  return redis.call('HGETALL', string.sub(KEYS[1], 1, -#'state' - 1) .. 'g:' .. open .. ':marks')";
    Script::new(source.to_owned())
});

/// Whether the database is as an old release left it. That release cannot open it once it is migrated.
pub async fn is_old_database(connection: &mut PgConnection) -> sqlx::Result<bool> {
    // The table `replicas` came with the first migration after 0.2.0.
    let is_old = "SELECT to_regclass('marks') IS NOT NULL AND to_regclass('installation') IS NOT NULL
                         AND to_regclass('replicas') IS NULL";
    sqlx::query_scalar(is_old).fetch_one(connection).await
}

/// Fails if a process of an old release is using an old database, or if Redis is away.
pub async fn refuse_old_replicas(connection: &mut PgConnection, redis: &Redis, data_dir: &Path) -> anyhow::Result<()> {
    // One query of both tables could deadlock with another replica's migration.
    let installation: Option<String> =
        sqlx::query_scalar("SELECT id FROM installation").fetch_optional(&mut *connection).await?;
    let query = sqlx::query_as("SELECT $1, id, name FROM sites WHERE $1 IS NOT NULL").bind(installation);
    let sites: Vec<(String, SiteId, String)> = query.fetch_all(&mut *connection).await?;
    let without_redis = |error| {
        let (address, advice) = (redis.address(), redis_advice(&error));
        anyhow!("the upgrade needs Redis at {address} ({error}), and nothing was changed: {advice}")
    };
    let batches_before = last_batches(redis, &sites).await.map_err(without_redis)?;
    let mut signs = watch_sessions(connection).await?;
    let batches_after = last_batches(redis, &sites).await.map_err(without_redis)?;
    let written_sites: BTreeSet<_> = batches_after.difference(&batches_before).map(|(site, ..)| site).collect();
    signs.extend(written_sites.first().map(|site| format!("events of site {site:?} that are arriving in Redis")));
    if let Some((installation, ..)) = sites.first() {
        let files = locked_spool_files(&data_dir.join("spool"), installation)?;
        signs.extend(files.iter().map(|file| format!("its lock on {}", file.display())));
    }
    if !signs.is_empty() {
        bail!(
            "hitmeter 0.1.0 or 0.2.0 is still running on these stores, and nothing was changed: stop all of its \
             servers and commands, then try again. Signs of it: {}",
            Vec::from_iter(signs).join("; ")
        );
    }
    Ok(())
}

async fn watch_sessions(connection: &mut PgConnection) -> sqlx::Result<BTreeSet<String>> {
    // The transaction fixes `now()`. It also keeps a pooler from running these queries in the very session to be found.
    let mut transaction = connection.begin().await?;
    let (began, mut sessions) = (Instant::now(), BTreeSet::new());
    loop {
        let is_last_look = began.elapsed() >= WATCH_FOR;
        sqlx::query("SELECT pg_stat_clear_snapshot()").execute(&mut *transaction).await?;
        let query = sqlx::query_scalar::<_, String>(OLD_SESSIONS).bind(OLD_PROBES);
        sessions.extend(query.fetch_all(&mut *transaction).await?);
        if is_last_look {
            return transaction.rollback().await.map(|()| sessions);
        }
        sleep(LOOK_EVERY).await;
    }
}

/// The site's name, the writer and its last batch, for each old writer of an open generation.
async fn last_batches(redis: &Redis, sites: &[(String, SiteId, String)]) -> Result<BTreeSet<(String, String, i64)>> {
    let ask = |(installation, id, name): (String, SiteId, String)| {
        async move {
            let mut call = OLD_WRITERS.call();
            call.arg(1).arg(format!("hm:{{{installation}.{id}}}:state"));
            let marks: Vec<(String, i64)> = redis.run_repeatable(&OLD_WRITERS, &call).await?;
            Ok::<Vec<_>, Error>(marks.into_iter().map(|(writer, batch)| (name.clone(), writer, batch)).collect())
        }
        .boxed()
    };
    let batches = stream::iter(sites.to_vec()).map(ask).buffer_unordered(SITES_ASKED_AT_ONCE);
    Ok(batches.try_concat().await?.into_iter().collect())
}
