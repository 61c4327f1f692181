//! The replicas whose spools may hold events that Postgres lacks.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::postgres::lineages;
use super::{Ledger, NO_SITE};
use crate::error::{Code, Error, Result};

/// A replica that has not renewed its registration for this long is taken to have stopped.
const SILENCE: Duration = Duration::from_secs(600);

#[derive(sqlx::FromRow)]
pub struct Replica {
    pub name: String,
    pub host: String,
    pub folder: String,
    pub seen_at: DateTime<Utc>,
    /// The sites whose reads wait for this replica.
    pub awaited_by: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Registration {
    name: String,
    run: Uuid,
    host: String,
    folder: String,
}

impl Ledger {
    /// Tells Postgres that this replica runs, so that a recovery waits for its spool. If Postgres cannot be reached,
    /// the other replicas are asked through Redis to register this one. `follows_failure` says that the last try
    /// failed.
    pub async fn register(&self, follows_failure: bool) -> Result<()> {
        let own = Registration {
            name: self.spool.replica(),
            run: self.run,
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            folder: self.spool.folder.display().to_string(),
        };
        let is_new = self.insert_replica(&own).await;
        if is_new.as_ref().is_ok_and(|is_new| *is_new || follows_failure) {
            // A recovery that ran while this replica was unregistered gave it no backlog.
            self.spool.expect_replay_of_all();
        }
        if is_new.is_err() {
            let text = serde_json::to_string(&own).map_err(Error::internal)?;
            let _ = self.site_redis(NO_SITE).request_registration(&own.name, &text).await;
        }
        is_new.map(drop)
    }

    /// Registers the replicas that have asked for it.
    pub async fn register_others(&self) -> Result<()> {
        self.postgres.check()?;
        for text in self.site_redis(NO_SITE).take_registrations().await? {
            self.insert_replica(&serde_json::from_str(&text).map_err(Error::internal)?).await?;
        }
        Ok(())
    }

    /// Gives `true` if the replica was not registered. A run is one start of a replica. Other replicas do not register
    /// a run that has been deregistered, since the request that they found in Redis may be from before that.
    async fn insert_replica(&self, Registration { name, run, host, folder }: &Registration) -> Result<bool> {
        self.postgres.check()?;
        let query = sqlx::query_scalar(
            "INSERT INTO replicas SELECT $1, $2, $3, $4 FROM installation
             WHERE id = $5 AND ($6 OR NOT EXISTS (SELECT FROM ended_runs WHERE run = $2))
             ON CONFLICT (name) DO UPDATE SET run = $2, host = $3, folder = $4, seen_at = DEFAULT
             RETURNING xmax = 0",
        );
        let query = query.bind(name).bind(run).bind(host).bind(folder).bind(&self.installation).bind(*run == self.run);
        self.postgres.while_up(async { Ok(query.fetch_optional(&self.postgres.pool).await?.unwrap_or(true)) }).await
    }

    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        let query = sqlx::query_as(
            "SELECT *, ARRAY(SELECT DISTINCT sites.name FROM backlogs LEFT JOIN lineages USING (site)
                             JOIN sites ON id = coalesce(successor, site) WHERE replica = replicas.name
                             ORDER BY 1) AS awaited_by
             FROM replicas ORDER BY name",
        );
        Ok(query.fetch_all(&self.postgres.pool).await?)
    }

    /// Stops waiting for a replica. What Redis has of its events is saved first, as no spool could bring that back.
    pub async fn forget_replica(&self, name: &str) -> Result<()> {
        self.register_others().await?;
        if !self.replicas().await?.iter().any(|replica| replica.name == name) {
            return Err(Code::NotFound.because(format!("there is no replica {name:?}: see `hitmeter replica list`")));
        }
        for site in lineages::sites(&mut *self.postgres.pool.acquire().await?).await? {
            self.save(site).await?;
        }
        self.deregister(name).await
    }

    pub(super) async fn deregister(&self, name: &str) -> Result<()> {
        let query = sqlx::query(
            "WITH gone AS (DELETE FROM replicas WHERE name = $1 RETURNING run)
             INSERT INTO ended_runs TABLE gone ON CONFLICT DO NOTHING",
        );
        query.bind(name).execute(&self.postgres.pool).await?;
        Ok(())
    }

    /// Forgets the replicas that were killed and never came back, once Postgres has all that they counted.
    pub async fn forget_silent_replicas(&self) -> Result<()> {
        let pool = &self.postgres.pool;
        let query = sqlx::query_as(
            "SELECT name, seen_at FROM replicas
             WHERE seen_at < now() - $1 AND NOT EXISTS (SELECT FROM backlogs WHERE replica = name)",
        );
        let silent: Vec<(String, DateTime<Utc>)> = query.bind(SILENCE).fetch_all(pool).await?;
        if silent.is_empty() {
            return Ok(());
        }
        for site in lineages::sites(&mut *pool.acquire().await?).await? {
            self.save(site).await?;
            // If Redis lost anything before that save, this gives the silent replicas a backlog.
            self.recover(site).await?;
        }
        for (name, seen_at) in silent {
            let query = sqlx::query(
                "DELETE FROM replicas
                 WHERE name = $1 AND seen_at = $2 AND NOT EXISTS (SELECT FROM backlogs WHERE replica = name)",
            );
            if query.bind(&name).bind(seen_at).execute(pool).await?.rows_affected() > 0 {
                tracing::info!(replica = name, "forgot a silent replica, all of whose events are saved");
            }
        }
        Ok(())
    }
}
