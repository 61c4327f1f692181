//! Opens a site for writes in Redis: the first time, and again whenever Redis may have lost data or gone back to older
//! data.
//!
//! A lineage is a site's unbroken run of generations. Redis counts into one lineage at a time, and Postgres records
//! which. A restart, a promotion or a flush closes the site. Recovery then saves what Redis still has and ends that
//! lineage, in one transaction, so that no snapshot or former primary can add to it. The same transaction gives every
//! replica a backlog. A replica clears its backlog once it has replayed from its spool what Postgres lacks.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use uuid::Uuid;

use super::postgres::{ENDED, LineageRow, backlogs, lineages};
use super::redis::{LineageState, Opening, Retirement};
use super::restore::refuse_during_restore;
use super::{Generation, Ledger, Mark, SiteId, SiteRef, marks};
use crate::error::{Code, Error, Result};
use crate::stores::{Lock, Transaction, renewing};

/// Each recovery takes two connections to Postgres.
pub const RECOVERIES_AT_ONCE: usize = 3;

/// A running recovery, which any number of callers can await.
pub type Recovery = Shared<BoxFuture<'static, Result<Recovered>>>;

#[derive(Clone, Copy)]
pub enum Recovered {
    /// The site is open on this lineage.
    Open(Uuid),
    Retired(Retirement),
}

impl Recovered {
    pub fn lineage(self) -> Option<Uuid> {
        if let Self::Open(lineage) = self { Some(lineage) } else { None }
    }
}

impl Ledger {
    /// Opens the site unless both stores agree that it is open. Concurrent callers share one recovery. The recovery
    /// goes on if they give up, since it may have much to save.
    pub(super) fn recover(&self, site: SiteId) -> Recovery {
        let queue = self.queue(site);
        let mut running = queue.recovery.lock();
        let start = || {
            let (ledger, queue) = (self.this.upgrade().expect("the ledger is in use"), Arc::clone(&queue));
            let task = tokio::spawn(async move {
                let work = std::panic::AssertUnwindSafe(ledger.postgres.while_up(ledger.recover_under_lock(site)));
                let outcome = work.catch_unwind().await;
                *queue.recovery.lock() = None;
                outcome.unwrap_or_else(|_| Err(Error::internal("a recovery has panicked")))
            });
            async { task.await.map_err(Error::internal)? }.boxed().shared()
        };
        running.get_or_insert_with(start).clone()
    }

    /// Opens the site ahead of its first event. Opening needs Postgres, and an open site can count without it.
    pub async fn open_site(&self, site: SiteId) -> Result<()> {
        self.recover(site).await.map(drop)
    }

    async fn recover_under_lock(&self, site: SiteId) -> Result<Recovered> {
        let _permit = self.recoveries.acquire().await;
        // A primary that has been replaced would take the site from the new one.
        self.redis.follow_sentinels().await;
        // Asked first, so that an absent Redis costs Postgres nothing.
        self.site_redis(site).lineage().await?;
        let mut lease = self.postgres.leased().await?;
        refuse_during_restore(&mut lease).await?;
        Lock::Recovery(site).take(&mut lease).await?;
        // Redis is read first. A save records a generation before Redis removes it, so a save that is running cannot
        // make Redis seem ahead.
        let state = self.site_redis(site).lineage().await?;
        let recorded = LineageRow::read(&mut lease, site).await?;
        if !recorded.exists {
            return Ok(Recovered::Retired(Retirement::with_successor(recorded.successor)));
        }
        match state.open_lineage() {
            Some(lineage) if recorded.accepts(Some(lineage)) && !is_ahead(&state, &recorded) => {
                Ok(Recovered::Open(lineage))
            }
            _ => renewing(&mut lease, self.begin_lineage(site).boxed()).await,
        }
    }

    /// Closes the site, ends its lineage, and opens the site on a new lineage.
    async fn begin_lineage(&self, id: SiteId) -> Result<Recovered> {
        let (redis, lineage) = (self.site_redis(id), Uuid::new_v4());
        redis.close(lineage).await?;
        for feature in &self.features {
            feature.before_recovery(redis).await?;
        }
        let mut transaction = self.postgres.locked(Lock::Site(id)).await?;
        let (recorded, state) = (LineageRow::read(&mut transaction, id).await?, redis.lineage().await?);
        let Some(site) = SiteRef::current(&mut transaction, id).await? else {
            // The site may have been retired only just now.
            let successor = LineageRow::read(&mut transaction, id).await?.successor;
            return Ok(Recovered::Retired(Retirement::with_successor(successor)));
        };
        let generations = self.end_lineage(&mut transaction, site).await?;
        let fence = lineages::begin(&mut transaction, id, lineage).await?;
        let was_ever_open = was_ever_open(&state, &recorded);
        if was_ever_open {
            backlogs::give_to_all(&mut transaction, id).await?;
        }
        transaction.commit().await?;
        for generation in &generations {
            redis.unlink(generation).await?;
        }
        self.features.iter().for_each(|feature| feature.after_save(id));

        let IdSet { name: id_set, must_load } = IdSet::choose(&state, &recorded, lineage);
        if must_load {
            self.load_retry_ids(id, &id_set).await?;
        }
        if !redis.open(lineage, Opening { lineage, id_set: &id_set, fence, zone: site.zone }).await? {
            return Err(Code::RedisUnavailable.because("Redis changed during a recovery"));
        }
        if was_ever_open {
            tracing::info!(site = self.names.of(id), "Redis may have lost events, so replicas replay their spools");
            self.spool.wake_replay();
        }
        Ok(Recovered::Open(lineage))
    }

    /// Saves all that Redis has of a closed site, and gives those generations. Once the transaction commits,
    /// any other copy of them is ignored.
    pub(super) async fn end_lineage(&self, transaction: &mut Transaction, site: SiteRef) -> Result<Vec<Generation>> {
        let redis = self.site_redis(site.id);
        let (last_unlinked, generations) = (redis.lineage().await?.last_unlinked, redis.generations().await?);
        let marks = || generations.iter().map(|generation| generation.mark);
        let saved = marks::recorded(transaction, site.id, marks()).await?;
        for generation in generations.iter().filter(|generation| !saved.covers(generation.mark)) {
            self.save_generation(transaction, site, generation).await?;
        }
        let mut ended: Vec<Uuid> = marks().chain(last_unlinked).map(|mark| mark.id).collect();
        ended.extend(LineageRow::read(transaction, site.id).await?.lineage);
        ended.sort();
        ended.dedup();
        let ended: Vec<Mark> = ended.into_iter().map(|id| Mark { id, sequence: ENDED }).collect();
        marks::record(transaction, site.id, &ended).await?;
        Ok(generations)
    }
}

/// Whether Redis has removed, as saved, a generation that Postgres lacks, as after a restore of the database.
pub(super) fn is_ahead(state: &LineageState, recorded: &LineageRow) -> bool {
    state.last_unlinked.is_some_and(|last_unlinked| last_unlinked.sequence > recorded.saved)
}

/// Whether either store shows that a recovery has opened the site before.
fn was_ever_open(state: &LineageState, recorded: &LineageRow) -> bool {
    recorded.lineage.is_some() || state.id_set.is_some()
}

/// The set of retry ids in Redis with which a new lineage starts.
#[derive(Debug, PartialEq)]
struct IdSet {
    name: String,
    /// Whether the set may lack ids that Postgres has.
    must_load: bool,
}

impl IdSet {
    /// `state` and `recorded` are what Redis and Postgres had before the recovery.
    fn choose(state: &LineageState, recorded: &LineageRow, new_lineage: Uuid) -> Self {
        let is_same_lineage = state.last_unlinked.map(|last_unlinked| last_unlinked.id) == recorded.lineage;
        let is_consistent = is_same_lineage && !is_ahead(state, recorded);
        if was_ever_open(state, recorded) && !is_consistent && !state.is_id_set_pinned {
            // The old set may have ids of events that neither store has, which would make their replay a duplicate.
            return Self { name: format!("{:08x}", new_lineage.as_fields().0), must_load: true };
        }
        let is_complete = is_same_lineage && state.last_unlinked.is_some_and(|last| last.sequence == recorded.saved);
        Self { name: state.id_set.clone().unwrap_or_default(), must_load: !is_complete }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURRENT: Uuid = Uuid::from_u128(1);
    const OTHER: Uuid = Uuid::from_u128(2);
    const NEW: Uuid = Uuid::max();

    #[test]
    fn the_set_of_retry_ids_is_kept_unless_it_may_have_ids_of_lost_events() {
        // Each store's lineage and last saved generation, then Redis's set and whether it is pinned.
        for (case, in_redis, in_postgres, id_set, is_id_set_pinned, name, must_load) in [
            ("a new site", None, None, None, false, "", true),
            ("a restart", Some((CURRENT, 3)), Some((CURRENT, 3)), Some("a"), false, "a", false),
            ("an old snapshot", Some((CURRENT, 2)), Some((CURRENT, 3)), Some("a"), false, "a", true),
            ("a flush", None, Some((CURRENT, 3)), None, false, "ffffffff", true),
            ("an ended lineage", Some((OTHER, 3)), Some((CURRENT, 3)), Some("a"), false, "ffffffff", true),
            ("Postgres went back", Some((CURRENT, 4)), Some((CURRENT, 3)), Some("a"), false, "ffffffff", true),
            ("Postgres lost the lineage", Some((CURRENT, 1)), None, Some(""), false, "ffffffff", true),
            ("a pinned set", Some((OTHER, 3)), Some((CURRENT, 0)), None, true, "", true),
        ] {
            let last_unlinked = in_redis.map(|(id, sequence)| Mark { id, sequence });
            let state =
                LineageState { is_open: false, last_unlinked, id_set: id_set.map(str::to_owned), is_id_set_pinned };
            let (lineage, saved) = in_postgres.unzip();
            let recorded =
                LineageRow { exists: true, successor: None, lineage, saved: saved.unwrap_or(0), awaited: None };
            assert_eq!(IdSet::choose(&state, &recorded, NEW), IdSet { name: name.to_owned(), must_load }, "{case}");
        }
    }
}
