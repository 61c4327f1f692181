//! The replicas whose spools may hold events that Postgres lacks.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::live::NO_SITE;
use super::{Engine, lineages};
use crate::error::{Code, Result};

/// A replica that neither store has heard from for this long is taken for stopped.
const SILENCE: Duration = Duration::from_secs(600);

#[derive(sqlx::FromRow)]
pub struct Replica {
    pub name: String,
    pub host: String,
    pub folder: String,
    pub seen_at: DateTime<Utc>,
    /// The sites whose reads wait for it.
    pub awaited_by: Vec<String>,
}

impl Engine {
    /// Tells Postgres that this replica runs.
    pub async fn register(&self) -> Result<()> {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let query = sqlx::query_scalar(
            "INSERT INTO replicas SELECT $1, $2, $3 FROM installation WHERE id = $4
             ON CONFLICT (name) DO UPDATE SET host = $2, folder = $3, seen_at = DEFAULT
             RETURNING xmax = 0",
        );
        let query = query.bind(self.spool.replica()).bind(host.to_string_lossy().into_owned());
        let query = query.bind(self.spool.folder.display().to_string()).bind(&self.installation);
        let is_new = self.postgres.while_up(async { Ok(query.fetch_optional(&self.postgres.pool).await?) }).await?;
        if is_new == Some(true) {
            // No recovery has given it a backlog meanwhile.
            self.spool.expect_replay_of_all();
        }
        Ok(())
    }

    /// Tells Redis the same, for a replica that is cut off from Postgres goes on counting.
    pub async fn heartbeat(&self) -> Result<()> {
        self.live(NO_SITE).heartbeat(&self.spool.replica(), SILENCE).await
    }

    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        let query = sqlx::query_as(
            "SELECT *, ARRAY(SELECT sites.name FROM backlogs JOIN sites ON id = site WHERE replica = replicas.name
                             ORDER BY 1) AS awaited_by
             FROM replicas ORDER BY name",
        );
        Ok(query.fetch_all(&self.postgres.pool).await?)
    }

    /// Stops waiting for a replica. What Redis has of its events is saved first, as no spool could bring that back.
    pub async fn forget_replica(&self, name: &str) -> Result<()> {
        if !self.replicas().await?.iter().any(|replica| replica.name == name) {
            return Err(Code::NotFound.because(format!("there is no replica {name:?}: see `hitmeter replica list`")));
        }
        for site in lineages::sites(&mut *self.postgres.pool.acquire().await?).await? {
            self.save(site).await?;
        }
        self.deregister(name).await
    }

    pub(super) async fn deregister(&self, name: &str) -> Result<()> {
        sqlx::query("DELETE FROM replicas WHERE name = $1").bind(name).execute(&self.postgres.pool).await?;
        Ok(())
    }

    /// Forgets the replicas that were killed and never came back, once Postgres has all that they counted.
    pub async fn forget_silent_replicas(&self) -> Result<()> {
        let pool = &self.postgres.pool;
        let query = sqlx::query_as(
            "SELECT name, seen_at FROM replicas
             WHERE seen_at < now() - $1 AND NOT EXISTS (SELECT FROM backlogs WHERE replica = name)",
        );
        let mut silent: Vec<(String, DateTime<Utc>)> = Vec::new();
        for (name, seen_at) in query.bind(SILENCE).fetch_all(pool).await? {
            if !self.live(NO_SITE).is_alive(String::as_str(&name)).await? {
                silent.push((name, seen_at));
            }
        }
        if silent.is_empty() {
            return Ok(());
        }
        for site in lineages::sites(&mut *pool.acquire().await?).await? {
            self.save(site).await?;
            // If Redis lost anything before that save, this gives them a backlog.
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
