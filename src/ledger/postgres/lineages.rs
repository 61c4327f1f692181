//! The table `lineages`. A site's lineage is its unbroken run of generations in Redis: it ends whenever Redis may have
//! lost data. The table also has the site's fence, a number that rises with each removal of data, and says whether its
//! id is retired by a deletion or a purge.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::error::{Code, Error, Result};
use crate::ledger::SiteId;

/// The mark of a lineage that has ended. It covers every generation, so none is saved or read again.
pub const ENDED: i64 = i64::MAX;

/// What Postgres knows of a site's lineage, and whether a replay is awaited.
#[derive(sqlx::FromRow)]
pub struct LineageRow {
    /// Whether a site has this id.
    pub exists: bool,
    /// The site's new id, if all of its data was purged.
    pub successor: Option<SiteId>,
    /// The site's latest lineage, if it has ever had one.
    pub lineage: Option<Uuid>,
    /// The number of that lineage's last saved generation, or [`ENDED`].
    pub saved: i64,
    /// A replica that still has to replay.
    pub awaited: Option<String>,
}

impl LineageRow {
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

    /// Whether this is the site's current lineage. Whatever Redis holds under another is ignored.
    pub fn accepts(&self, lineage: Option<Uuid>) -> bool {
        lineage.is_some() && lineage == self.lineage && self.saved != ENDED
    }
}

/// Makes `lineage` the site's current lineage, and gives the site's fence.
pub async fn begin(connection: &mut PgConnection, site: SiteId, lineage: Uuid) -> Result<i64> {
    let query = sqlx::query_scalar(
        "INSERT INTO lineages (site, lineage, fence) VALUES ($1, $2, fence_of($1)) ON CONFLICT (site)
         DO UPDATE SET lineage = $2, fence = greatest(lineages.fence, excluded.fence),
                       is_retired = lineages.is_retired AND NOT EXISTS (SELECT FROM sites WHERE id = $1)
         RETURNING fence",
    );
    Ok(query.bind(site).bind(lineage).fetch_one(connection).await?)
}

/// Gives all these sites the same new fence, which is higher than any that they have had.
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

/// The error of work during which the site's lineage has ended.
pub fn catching_up() -> Error {
    Code::CatchingUp.because("Redis has lost data, which is being brought back; try again")
}
