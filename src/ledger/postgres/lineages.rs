//! What Postgres knows of each site's life in Redis: its lineage, its fence, and whether its id is retired.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::error::{Code, Error, Result};
use crate::ledger::SiteId;

/// The mark of a lineage that has ended. It covers every generation, so none is saved or read again.
pub const ENDED: i64 = i64::MAX;

#[derive(sqlx::FromRow)]
pub struct Recorded {
    /// Whether a site has this id.
    pub exists: bool,
    pub successor: Option<SiteId>,
    /// The last one that was begun, if any.
    pub lineage: Option<Uuid>,
    /// The number of its last saved generation, or [`ENDED`].
    pub saved: i64,
    /// A replica that still has to replay.
    pub awaited: Option<String>,
}

impl Recorded {
    pub async fn read(connection: &mut PgConnection, site: SiteId) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT EXISTS (SELECT FROM sites WHERE id = $1), successor, lineage,
                    coalesce((SELECT sequence FROM marks WHERE site = $1 AND id = lineage), 0) AS saved,
                    (SELECT min(replica) FROM backlogs
                     WHERE site = ANY($1 || ARRAY(SELECT site FROM lineages WHERE successor = $1))) AS awaited
             FROM (SELECT) one LEFT JOIN lineages ON site = $1",
        );
        Ok(query.bind(site).fetch_one(connection).await?)
    }

    /// Whether Redis may count into this lineage, and be believed.
    pub fn accepts(&self, lineage: Option<Uuid>) -> bool {
        lineage.is_some() && lineage == self.lineage && self.saved != ENDED
    }
}

/// Gives the site's fence.
pub async fn begin(connection: &mut PgConnection, site: SiteId, lineage: Uuid) -> Result<i64> {
    let query = sqlx::query_scalar(
        "INSERT INTO lineages (site, lineage, fence) VALUES ($1, $2, fence_of($1)) ON CONFLICT (site)
         DO UPDATE SET lineage = $2, fence = greatest(lineages.fence, excluded.fence),
                       is_retired = lineages.is_retired AND NOT EXISTS (SELECT FROM sites WHERE id = $1)
         RETURNING fence",
    );
    Ok(query.bind(site).bind(lineage).fetch_one(connection).await?)
}

/// Gives the sites one fence that is past all that any of them has had.
pub async fn raise_fence(connection: &mut PgConnection, sites: &[SiteId]) -> Result<i64> {
    let query = sqlx::query_scalar(
        "WITH next AS (SELECT next_tick(max(fence_of(id))) AS fence FROM unnest($1::integer[]) id),
         raised AS (
             INSERT INTO lineages (site, fence) SELECT id, fence FROM next, unnest($1::integer[]) id ORDER BY id
             ON CONFLICT (site) DO UPDATE SET fence = greatest(lineages.fence, excluded.fence)
         )
         SELECT fence FROM next",
    );
    Ok(query.bind(sites).fetch_one(connection).await?)
}

/// The sites into which Redis has ever counted.
pub async fn sites(connection: &mut PgConnection) -> Result<Vec<SiteId>> {
    let query = sqlx::query_scalar("SELECT site FROM lineages WHERE lineage IS NOT NULL AND NOT is_retired");
    Ok(query.fetch_all(connection).await?)
}

/// The error of whoever finds that the lineage which it began with has ended.
pub fn catching_up() -> Error {
    Code::CatchingUp.because("Redis has lost data, which is being brought back; try again")
}
