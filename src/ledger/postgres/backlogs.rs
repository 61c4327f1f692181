//! A backlog is a row in Postgres which says that a replica's spool may hold answered events of a site that neither
//! store has. Reads of that site wait until the replica has replayed them and deleted the row.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::error::Result;
use crate::ledger::SiteId;

#[derive(sqlx::FromRow)]
pub struct Backlog {
    pub site: SiteId,
    replica: String,
    /// Changes each time the backlog is added again.
    token: Uuid,
}

/// What a writer must know of a site to queue a batch while Redis is away.
#[derive(sqlx::FromRow)]
pub struct SiteStatus {
    pub fence: i64,
    pub is_retired: bool,
    pub successor: Option<SiteId>,
}

/// Gives every replica a backlog for the site, and for the ids that the site had before a purge. A spool may still hold
/// batches under those ids.
pub async fn give_to_all(connection: &mut PgConnection, site: SiteId) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO backlogs SELECT site, name
         FROM unnest($1 || ARRAY(SELECT site FROM lineages WHERE successor = $1)) site, replicas
         ORDER BY site, name FOR KEY SHARE OF replicas
         ON CONFLICT (site, replica) DO UPDATE SET token = DEFAULT",
    );
    query.bind(site).execute(connection).await?;
    Ok(())
}

/// Gives one replica a backlog. It uses no table that a restore locks. Gives `None` for a site that has never been
/// opened.
pub async fn add(connection: &mut PgConnection, site: SiteId, replica: &str) -> Result<Option<SiteStatus>> {
    let query = sqlx::query_as(
        "WITH noted AS (
             INSERT INTO backlogs SELECT $1, name FROM replicas WHERE name = $2 FOR KEY SHARE
             ON CONFLICT (site, replica) DO UPDATE SET token = DEFAULT
         )
         SELECT fence, is_retired, successor FROM lineages WHERE site = $1",
    );
    Ok(query.bind(site).bind(replica).fetch_optional(connection).await?)
}

pub async fn of(connection: &mut PgConnection, replicas: &[String]) -> Result<Vec<Backlog>> {
    let query = sqlx::query_as("SELECT site, replica, token FROM backlogs WHERE replica = ANY($1)");
    Ok(query.bind(replicas).fetch_all(connection).await?)
}

impl Backlog {
    /// Deletes the backlog, unless it has been added again since it was read.
    pub async fn clear(&self, connection: &mut PgConnection) -> Result<()> {
        let query = sqlx::query("DELETE FROM backlogs WHERE site = $1 AND replica = $2 AND token = $3");
        query.bind(self.site).bind(&self.replica).bind(self.token).execute(connection).await?;
        Ok(())
    }
}
