//! Makes a restore safe while servers are running. A restore begins by closing every site. An event that was answered
//! earlier is replaced by the backup, and a later event is queued and counts on top of the backup. An event that is
//! answered between the start of the command and the closing is **spared**: it is replayed on top too.

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::postgres::{ENDED, lineages};
use super::{Ledger, SITES_ASKED_AT_ONCE, SiteId};
use crate::error::{Code, Result};
use crate::stores::{Lock, Transaction};

/// The moment at which a restore began.
pub struct RestoreStart {
    fence: i64,
    /// The time in which batches are spared: from the start of the command until every site was closed, in Unix
    /// microseconds.
    spared: (i64, i64),
    /// The ids and the names of the sites before the restore, in the same order.
    ids: Vec<SiteId>,
    names: Vec<String>,
}

/// What the database knew of the spools and of Redis, and must still know when it holds the backup.
pub struct PreservedState<'a> {
    start: &'a RestoreStart,
    marks: Vec<(SiteId, Uuid, i64)>,
    /// The catalog's version number, which must never go back.
    catalog_tick: i64,
}

impl Ledger {
    /// Closes every site. Until the returned transaction ends, no site can be opened, and so nothing new is saved.
    pub async fn begin_restore(&self, started: DateTime<Utc>) -> Result<(Transaction, RestoreStart)> {
        let lease = self.postgres.locked(Lock::Restore).await?;
        let mut connection = self.postgres.pool.acquire().await?;
        let sites: Vec<(SiteId, String)> =
            sqlx::query_as("SELECT id, name FROM sites").fetch_all(&mut *connection).await?;
        let (ids, names): (Vec<_>, Vec<_>) = sites.into_iter().unzip();
        let fence = lineages::raise_fence(&mut connection, &ids).await?;
        let closings = stream::iter(ids.clone()).map(|id| self.site_redis(id).close_for_restore(fence));
        closings.buffer_unordered(SITES_ASKED_AT_ONCE).try_collect::<()>().await?;
        let spared = (started.timestamp_micros(), Utc::now().timestamp_micros());
        Ok((lease, RestoreStart { fence, spared, ids, names }))
    }

    /// Once the backup is loaded, removes what Redis had before.
    pub async fn drop_before_restore(&self, start: &RestoreStart) -> Result<()> {
        for &id in &start.ids {
            for generation in self.site_redis(id).generations().await? {
                self.site_redis(id).unlink(&generation).await?;
            }
        }
        Ok(())
    }

    pub async fn preserved_state<'a>(&self, start: &'a RestoreStart) -> Result<PreservedState<'a>> {
        let pool = &self.postgres.pool;
        let marks = sqlx::query_as("SELECT site, id, sequence FROM marks");
        let catalog_tick = sqlx::query_scalar("SELECT catalog_tick FROM installation");
        Ok(PreservedState {
            start,
            marks: marks.fetch_all(pool).await?,
            catalog_tick: catalog_tick.fetch_one(pool).await?,
        })
    }
}

/// Fails during a restore, which would undo the transaction's work. No restore begins until the transaction ends.
pub(super) async fn refuse_during_restore(transaction: &mut Transaction) -> Result<()> {
    let is_free = Lock::Restore.try_share(transaction).await?;
    is_free.then_some(()).ok_or_else(|| Code::CatchingUp.because("a backup is being restored; try again"))
}

impl PreservedState<'_> {
    /// The last step of loading a backup. `is_own` says that this installation made the backup.
    pub async fn write(self, transaction: &mut Transaction, is_own: bool) -> Result<()> {
        if !is_own {
            sqlx::raw_sql("DELETE FROM replicas; DELETE FROM lineages").execute(&mut **transaction).await?;
            return Ok(());
        }
        let Self { start: RestoreStart { fence, spared, ids, names }, marks, catalog_tick } = self;
        let (sites, writers, sequences): (Vec<_>, Vec<_>, Vec<_>) = marks.into_iter().collect();
        // Keeping the marks stops spools from replaying saved batches that the backup replaces. Ending the backup's
        // lineages stops an old snapshot of Redis from adding to them.
        let marks = sqlx::query(
            "INSERT INTO marks SELECT site, id, max(sequence) FROM (
                 SELECT * FROM unnest($1::integer[], $2::uuid[], $3::bigint[]) carried (site, id, sequence)
                 UNION ALL SELECT site, lineage, $4 FROM lineages WHERE lineage IS NOT NULL
             ) marks WHERE site IN (SELECT id FROM sites) GROUP BY site, id
             ON CONFLICT (site, id) DO UPDATE SET sequence = greatest(marks.sequence, excluded.sequence)",
        );
        marks.bind(sites).bind(writers).bind(sequences).bind(ENDED).execute(&mut **transaction).await?;
        // The purge of all days keeps earlier batches in the spools from coming back. Each site also gets a lineage
        // that Redis has never had, so the next recovery drops Redis's retry ids and loads the backup's.
        let restored = sqlx::query(
            "WITH purged AS (INSERT INTO purges SELECT id, $1, -1e18, 1e18, $2, $3 FROM sites)
             INSERT INTO lineages SELECT id, gen_random_uuid(), greatest(fence_of(id), $1) FROM sites
             ON CONFLICT (site)
             DO UPDATE SET lineage = excluded.lineage, fence = excluded.fence, is_retired = false, successor = NULL",
        );
        restored.bind(fence).bind(spared.0).bind(spared.1).execute(&mut **transaction).await?;
        // What was queued for a site goes to the backup's site of that name.
        let replaced = sqlx::query(
            "UPDATE lineages SET is_retired = true, successor = sites.id
             FROM unnest($1::integer[], $2::text[]) before (id, name) LEFT JOIN sites USING (name)
             WHERE before.id IN (site, successor) AND site NOT IN (SELECT id FROM sites)",
        );
        replaced.bind(ids).bind(names).execute(&mut **transaction).await?;
        let tick = sqlx::query("UPDATE installation SET catalog_tick = next_tick(greatest(catalog_tick, $1))");
        tick.bind(catalog_tick).execute(&mut **transaction).await?;
        Ok(())
    }
}
