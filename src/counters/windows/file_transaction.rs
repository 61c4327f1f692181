//! Writes a file of counts straight to Postgres, in one transaction with the digests that identify its rows.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use uuid::Uuid;

use crate::counters::zone_change::earlier_zones;
use crate::error::{Code, Result};
use crate::ledger::{Event, Ledger, RetryId, Revision, SiteRef, Sum, Tally, merge_all};
use crate::series;
use crate::stores::Lock;
use crate::time::Zone;

/// Few enough that their sum fits in a row, even if each has the largest allowed count.
const EVENTS_AT_ONCE: usize = 2000;
const LOCK_POLL_PERIOD: Duration = Duration::from_millis(200);

/// The transaction that counts one file. Nothing counts until [`Self::commit`].
pub struct FileTransaction<'a> {
    pub(super) revision: Revision<'a>,
    pub(super) site: SiteRef,
    pub(super) upload: Uuid,
}

pub async fn begin_file(ledger: &Ledger, site: SiteRef, upload: Uuid) -> Result<FileTransaction<'_>> {
    // Polls instead of queueing on the lock: each queued file would hold a connection that the file being counted may
    // need.
    while !Lock::Revision(site.id).is_free(&ledger.postgres).await? {
        tokio::time::sleep(LOCK_POLL_PERIOD).await;
    }
    ledger.sync_site(site.id).await?;
    let mut revision = ledger.revise(site.id).await?;
    if SiteRef::current(&mut revision.transaction, site.id).await?.is_none_or(|current| current.zone != site.zone) {
        return Err(Code::Conflict.because("the site has just changed, and nothing was counted: send the file again"));
    }
    Ok(FileTransaction { revision, site, upload })
}

impl FileTransaction<'_> {
    /// Returns the `digests` that earlier files have stored.
    pub async fn known_digests(&mut self, digests: &[&str]) -> Result<HashSet<String>> {
        // 9 is `series::FILES`, as a literal so that Postgres uses the partial index. LIMIT forces one index lookup
        // for each digest.
        let query = sqlx::query_scalar(
            "SELECT t.key FROM unnest($2::text[]) d (digest),
             LATERAL (SELECT key FROM tallies WHERE site = $1 AND series = 9 AND key = d.digest LIMIT 1) t",
        );
        let known = query.bind(self.site.id).bind(digests).fetch_all(&mut *self.revision.transaction).await?;
        Ok(known.into_iter().collect())
    }

    /// The zones other than the site's own in which it has counted files.
    pub async fn earlier_zones(&mut self) -> Result<Vec<Zone>> {
        let mut zones = earlier_zones(&mut self.revision.transaction, self.site.id).await?;
        zones.retain(|zone| *zone != self.site.zone);
        Ok(zones)
    }

    /// Call this before [`Self::add`]. With `adds_ids`, no other write can claim a retry id until the transaction ends.
    pub async fn begin_adding(&mut self, adds_ids: bool) -> Result<()> {
        if adds_ids {
            self.revision.close_site().await?;
        }
        sqlx::raw_sql("SAVEPOINT adding").execute(&mut *self.revision.transaction).await?;
        Ok(())
    }

    /// An event whose id is known gets the status `Duplicate` or `Conflict`.
    pub async fn add(&mut self, events: &mut [Event]) -> Result<()> {
        for events in events.chunks_mut(EVENTS_AT_ONCE) {
            self.claim_ids(events).await?;
            let tallies: Vec<_> = Sum::of(events).into_tallies().collect();
            merge_all(&mut self.revision.transaction, self.site, &tallies).await?;
        }
        Ok(())
    }

    async fn claim_ids(&mut self, events: &mut [Event]) -> Result<()> {
        let ids: Vec<RetryId> = events.iter().filter_map(|event| event.retry_id).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let statuses = self.revision.known_ids(&ids).await?;
        let mut new: HashMap<[u8; 16], RetryId> = HashMap::default();
        for ((event, id), status) in events.iter_mut().filter(|event| event.retry_id.is_some()).zip(ids).zip(statuses) {
            event.status = new.get(&id.hash).map_or(status, |first| id.after(first));
            if event.is_counted() {
                new.insert(id.hash, id);
            }
        }
        self.revision.add_ids(&new.into_values().collect::<Vec<_>>()).await
    }

    /// Each digest is stored under a day, so a purge of that day deletes it too.
    pub async fn commit(
        mut self,
        digests: impl Iterator<Item = (i64, String)>,
        answer: &(impl Serialize + Sync),
    ) -> Result<()> {
        let tallies = digests.map(|(bucket, key)| Tally { bucket, key, count: 1, sketches: [None, None] }).collect();
        merge_all(&mut self.revision.transaction, self.site, &[(series::FILES, tallies)]).await?;
        self.close_upload(answer).await?;
        self.revision.commit().await
    }

    /// Rolls back the added counts, and stores only the answer.
    pub async fn abandon(mut self, answer: &(impl Serialize + Sync)) -> Result<()> {
        sqlx::raw_sql("ROLLBACK TO adding").execute(&mut *self.revision.transaction).await?;
        self.commit(std::iter::empty(), answer).await
    }
}
