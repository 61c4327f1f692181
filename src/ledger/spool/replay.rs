//! Gives Redis the batches that neither store has, and then clears the replica's backlog. It is safe to stop at any
//! point, since marks tell which batches are in.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::{FutureExt, StreamExt, stream};
use indexmap::IndexMap;
use tokio::time::timeout;
use uuid::Uuid;

use super::payload::Stream;
use super::reader::Reader;
use super::segment::Segment;
use super::{blocking, later_changes};
use crate::error::{Error, Result};
use crate::ledger::apply::{Applied, SendOptions};
use crate::ledger::log_entry::Entry;
use crate::ledger::postgres::{Backlog, LineageRow, backlogs};
use crate::ledger::recovery::{RECOVERIES_AT_ONCE, Recovered};
use crate::ledger::redis::{Purpose, Retirement};
use crate::ledger::{Ledger, Mark, SiteId, catching_up, marks};
use crate::stores::renewing;

/// Reads on other replicas wait about this long for this one to see its backlog.
const INTERVAL: Duration = Duration::from_millis(250);
/// A site that is busy for longer is left for the next pass, so that it holds up no other.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Where a site's batches go.
#[derive(Clone, Copy)]
struct Target {
    /// The site's id, or its new id if the site has been wholly purged.
    site: SiteId,
    lineage: Uuid,
}

/// The numbers of the batches to replay, by stream.
type Wanted = HashMap<Stream, RangeInclusive<i64>>;

impl Ledger {
    /// Replays whenever this replica has a backlog. It never returns.
    pub async fn replay_spool(&self) {
        let mut last_failure = None;
        loop {
            let failure = match self.postgres.check() {
                Ok(()) => self.postgres.while_up(self.replay_backlogs()).await.err(),
                Err(away) => Some(away).filter(|_| self.spool.waiting_bytes() > 0),
            };
            let failure = failure.map(|error| error.message);
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(error, "the spool cannot be replayed yet");
            }
            last_failure = failure;
            let _ = timeout(INTERVAL, self.spool.has_backlog.notified()).await;
        }
    }

    /// Replays each site that waits, and clears its backlog. One site's failure does not stop the others.
    pub(super) async fn replay_backlogs(&self) -> Result<()> {
        let waiting = self.spool.state.lock().waiting.clone();
        let backlogs = self.record_backlogs(&waiting).await?;
        let sites: HashSet<SiteId> =
            backlogs.iter().map(|backlog| backlog.site).chain(waiting.keys().copied()).collect();
        if sites.is_empty() {
            return Ok(());
        }
        self.check_redis().await?;
        let mut failures = self.replay_sites(&sites).await?;
        for backlog in backlogs.iter().filter(|backlog| !failures.contains_key(&backlog.site)) {
            backlog.clear(&mut *self.postgres.pool.acquire().await?).await?;
        }
        let mut state = self.spool.state.lock();
        for (site, bytes) in waiting.into_iter().filter(|(site, _)| !failures.contains_key(site)) {
            // A larger number means that more has been queued meanwhile.
            match state.waiting.get_mut(&site) {
                Some(now) if *now > bytes => *now -= bytes,
                _ => drop(state.waiting.remove(&site)),
            }
        }
        failures.drain().min_by_key(|(site, _)| *site).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Tells Postgres of the sites that wait for a replay. A replay does that too, but may take long.
    pub async fn report_backlogs(&self) -> Result<()> {
        let waiting = self.spool.state.lock().waiting.clone();
        if !waiting.is_empty() {
            self.postgres.while_up(self.record_backlogs(&waiting)).await?;
        }
        Ok(())
    }

    /// This replica's backlogs, after adding those that could not be added while Postgres was away.
    async fn record_backlogs(&self, waiting: &HashMap<SiteId, u64>) -> Result<Vec<Backlog>> {
        let (replicas, mut connection) = (self.spool.replicas(), self.postgres.pool.acquire().await?);
        let recorded = backlogs::of(&mut connection, &replicas).await?;
        let sites: HashSet<SiteId> = recorded.iter().map(|backlog| backlog.site).collect();
        let unrecorded: Vec<SiteId> = waiting.keys().copied().filter(|site| !sites.contains(site)).collect();
        if unrecorded.is_empty() {
            return Ok(recorded);
        }
        for site in unrecorded {
            backlogs::add(&mut connection, site, &self.spool.replica()).await?;
        }
        backlogs::of(&mut connection, &replicas).await
    }

    /// Reads the spool once for all these sites. Gives the sites that failed.
    async fn replay_sites(&self, sites: &HashSet<SiteId>) -> Result<HashMap<SiteId, Error>> {
        let (mut targets, mut wanted, mut failures) = (HashMap::default(), Wanted::default(), HashMap::default());
        let plans = stream::iter(sites.clone()).map(|site| self.plan(site).map(move |plan| (site, plan)).boxed());
        for (site, plan) in plans.buffer_unordered(RECOVERIES_AT_ONCE).collect::<Vec<_>>().await {
            match plan {
                Ok(Some((target, streams))) => {
                    targets.insert(site, target);
                    wanted.extend(streams);
                }
                Ok(None) => {}
                Err(error) => drop(failures.insert(site, error)),
            }
        }
        let (mut reader, mut events) = (Reader::new(wanted.clone(), self.files_with(&wanted), self.registry), 0);
        loop {
            let entries;
            (entries, reader) =
                blocking(move || Ok((reader.next_entries()?, reader))).await.map_err(Error::internal)?;
            if entries.is_empty() {
                break;
            }
            let mut by_site: IndexMap<SiteId, Vec<Entry>> = IndexMap::new();
            entries.into_iter().for_each(|entry| by_site.entry(entry.batch.site).or_default().push(entry));
            for (site, entries) in by_site {
                if failures.contains_key(&site) {
                    continue;
                }
                events += entries.iter().map(|entry| entry.batch.events.len()).sum::<usize>();
                if let Err(error) = self.replay_entries(targets[&site], entries).await {
                    reader.wanted.retain(|stream, _| stream.site != site);
                    failures.insert(site, error);
                }
            }
        }
        self.spool.note_damage(&reader.damaged);
        if events > 0 && failures.is_empty() {
            tracing::info!(events, "replayed events from the spool");
        }
        Ok(failures)
    }

    /// The batches of a site that neither store has, or `None` if it has been deleted.
    async fn plan(&self, site: SiteId) -> Result<Option<(Target, Wanted)>> {
        let mut id = site;
        // Even with nothing to replay, this replica must find that its Redis is the one that Postgres names.
        let target = loop {
            match timeout(TIMEOUT, self.recover(id)).await.map_err(|_| catching_up())?? {
                Recovered::Open(lineage) => break Target { site: id, lineage },
                Recovered::Retired(Retirement::Renewed(successor)) => id = successor,
                Recovered::Retired(Retirement::Deleted) => return Ok(None),
            }
        };
        let queue = self.queue(site);
        let streams = {
            // Waits for the batch that is being written: the old Redis may still answer it, or it may be about to be
            // queued.
            let _between_batches = queue.writing.lock().await;
            self.spool.last_marks(site)
        };
        let writers: Vec<Uuid> = streams.iter().map(|last| last.id).collect();
        let in_redis = self.site_redis(target.site).marks(target.lineage, &writers).await?;
        let saved = marks::recorded(&mut self.postgres.snapshot().await?, target.site, streams.clone()).await?;
        let lacking = |(last, in_redis): (Mark, i64)| {
            (Stream { site, writer: last.id }, in_redis.max(saved.last(last.id)) + 1..=last.sequence)
        };
        let wanted = streams.into_iter().zip(in_redis).map(lacking).filter(|(_, numbers)| !numbers.is_empty());
        Ok(Some((target, wanted.collect())))
    }

    fn files_with(&self, wanted: &Wanted) -> Vec<(PathBuf, u64)> {
        let state = self.spool.state.lock();
        let has_any = |segment: &&Segment| {
            segment
                .spans
                .iter()
                .any(|(stream, span)| wanted.get(stream).is_some_and(|wanted| span.last >= *wanted.start()))
        };
        state.segments.iter().filter(has_any).map(|segment| (segment.path.clone(), segment.bytes)).collect()
    }

    /// Sends one site's batches to Redis, but not a batch whose mark either store has. The lock keeps a save from
    /// moving the mark between the check in Postgres and the check in Redis.
    async fn replay_entries(&self, Target { site: id, lineage }: Target, mut entries: Vec<Entry>) -> Result<()> {
        if later_changes::may_be_refused(&entries) {
            // Postgres is about to be asked which keys exist, so it must have those that only Redis has.
            self.save_unless_busy(id).await?;
        }
        let (mut locked, site) = self.lock_site_within(id, TIMEOUT).await?;
        let is_current = LineageRow::read(&mut locked, id).await?.accepts(Some(lineage));
        let site = site.filter(|_| is_current).ok_or_else(catching_up)?;
        let marks: Vec<Mark> = entries.iter().map(|entry| entry.batch.mark).collect();
        let saved = marks::recorded(&mut locked, id, marks).await?;
        entries.retain(|entry| !saved.covers(entry.batch.mark));
        self.apply_later_changes(&mut locked, site, &mut entries).await?;
        let apply_all = async {
            for Entry { header, batch } in &mut entries {
                batch.site = id;
                match header.sent_to {
                    None => self.prepare(batch),
                    // Redis has lost nothing since this batch was sent, so it never took the batch, and nobody was
                    // answered. The events are dropped, because the sender may have retried them so long ago that their
                    // retry ids have expired.
                    Some(sent_to) if sent_to == lineage || sent_to.is_nil() => batch.events.clear(),
                    Some(_) => {}
                }
                // No removal can begin under the lock, and those before it have been applied to the batch.
                let (fence, was_answered) = (i64::MAX, !header.is_queued());
                let options = SendOptions { purpose: Purpose::Replay, lineage, fence, zone: site.zone, was_answered };
                loop {
                    match self.apply(batch, options).await? {
                        Applied::Done { .. } => break,
                        Applied::Retry => {}
                        Applied::Fenced { .. } | Applied::Closed { .. } => return Err(catching_up()),
                    }
                }
            }
            Ok(())
        };
        renewing(&mut locked, apply_all).await
    }
}
