//! Truncates the spool: deletes the segments whose batches are all in Postgres, and asks for saves when the spool
//! grows.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::payload::Stream;
use super::segment::Segment;
use super::{Spool, blocking, folder};
use crate::error::{Error, Result};
use crate::ledger::{Ledger, SITES_ASKED_AT_ONCE, SiteId};

/// A save by another replica is noticed within this time.
const INTERVAL: Duration = Duration::from_secs(3);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const SAVES_AT_ONCE: usize = 4;

#[derive(sqlx::FromRow)]
struct SavedStream {
    site: SiteId,
    writer: Uuid,
    /// The writer's last saved batch, or `i64::MAX` if the site has been deleted.
    sequence: i64,
    /// Whether a purge of all data has given the site a new id.
    has_successor: bool,
}

impl Ledger {
    /// Truncates the spool after each save and every few seconds, and takes over from stopped replicas.
    pub async fn truncate_spool_forever(&self) {
        loop {
            let _ = timeout(INTERVAL, self.spool.may_be_truncated.notified()).await;
            let began = Instant::now();
            let ledger = self.this.upgrade().expect("the ledger is in use");
            if let Err(error) = blocking(move || ledger.spool.take_over()).await {
                tracing::debug!(%error, "cannot take over from stopped replicas");
            }
            // A store that is away has been reported, and nothing is lost by trying later.
            if self.postgres.check().is_ok() && self.postgres.while_up(self.truncate_spool()).await.is_ok() {
                self.request_saves().await;
            }
            // With very many sites a pass is slow, so the pause keeps this task to a tenth of the time.
            sleep((began.elapsed() * 10).clamp(SHORTEST_PAUSE, INTERVAL)).await;
        }
    }

    /// Saves what the spool holds, as the replica stops. If that succeeds, the replica is deregistered, so no read
    /// waits for it.
    pub async fn empty_spool(&self) -> Result<()> {
        self.postgres.check()?;
        // One site's failure must not keep the others from being saved.
        let replayed = self.replay_backlogs().await;
        self.truncate_spool().await?;
        let saves = stream::iter(self.spool.sites()).map(|site| self.save_unless_busy(site).boxed());
        let outcomes: Vec<Result<usize>> = saves.buffer_unordered(SAVES_AT_ONCE).collect().await;
        self.truncate_spool().await?;
        if self.spool.sites().is_empty() {
            self.deregister(&self.spool.replica()).await?;
        }
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop)).and(replayed)
    }

    async fn truncate_spool(&self) -> Result<()> {
        let streams = self.spool.streams();
        let mut saved = HashMap::default();
        for SavedStream { site, writer, sequence, has_successor } in self.saved_streams(&streams).await? {
            let stream = Stream { site, writer };
            if has_successor && sequence < streams[&stream] && !self.spool.is_waiting(site) {
                self.spool.expect_replay(site);
            }
            saved.insert(stream, sequence);
        }
        let unneeded = self.spool.take_saved_segments(&saved);
        if !unneeded.is_empty() {
            blocking(move || unneeded.iter().try_for_each(remove)).await.map_err(Error::internal)?;
        }
        for replica in self.spool.emptied_replicas() {
            self.deregister(&replica).await?;
            let folder = self.spool.state.lock().folders.extract_if(.., |folder| folder.replica == replica).next();
            folder.map_or(Ok(()), folder::Folder::remove).map_err(Error::internal)?;
        }
        Ok(())
    }

    async fn saved_streams(&self, streams: &HashMap<Stream, i64>) -> Result<Vec<SavedStream>> {
        if streams.is_empty() {
            return Ok(Vec::new());
        }
        let (sites, writers): (Vec<SiteId>, Vec<Uuid>) =
            streams.keys().map(|stream| (stream.site, stream.writer)).unzip();
        // The last condition matters just after another installation's backup has been restored. That database lacks
        // these sites, which must not be taken for deleted.
        let query = sqlx::query_as(
            "SELECT site, writer, successor IS NOT NULL AS has_successor,
                    CASE WHEN EXISTS (SELECT FROM sites WHERE id = coalesce(successor, site))
                    THEN coalesce((SELECT sequence FROM marks m WHERE m.site = coalesce(successor, s.site) AND id = writer), 0)
                    ELSE $3 END AS sequence
             FROM unnest($1::integer[], $2::uuid[]) s (site, writer) LEFT JOIN lineages USING (site)
             WHERE (SELECT id FROM installation) = $4",
        );
        let query = query.bind(sites).bind(writers).bind(i64::MAX).bind(&self.installation);
        Ok(query.fetch_all(&self.postgres.pool).await?)
    }

    /// Asks for a replay of each site in the spool that is closed in Redis, even if nobody reads or writes that site.
    /// Asks for saves if the spool is filling up.
    async fn request_saves(&self) {
        let states = stream::iter(self.spool.sites())
            .map(|site| self.site_redis(site).lineage().map(move |state| (site, state)).boxed());
        for (site, state) in states.buffer_unordered(SITES_ASKED_AT_ONCE).collect::<Vec<_>>().await {
            if state.is_ok_and(|state| !state.is_open) && !self.spool.is_waiting(site) {
                self.spool.expect_replay(site);
            }
        }
        if self.spool.used_bytes() >= self.spool.save_threshold() {
            self.spool.sites().into_iter().for_each(|site| self.full_sites.add(site));
        }
    }
}

impl Spool {
    /// Takes out the segments all of whose batches are saved.
    fn take_saved_segments(&self, saved: &HashMap<Stream, i64>) -> Vec<Segment> {
        let mut state = self.state.lock();
        let is_saved = |stream: &Stream, sequence: i64| saved.get(stream).is_some_and(|saved| *saved >= sequence);
        // The active segment ends with each save, or under steady load it would never be wholly saved.
        if state.segments.last().is_some_and(|last| {
            last.spans.is_empty() || last.spans.iter().any(|(stream, span)| is_saved(stream, span.first))
        }) {
            state.active = None;
        }
        for segment in &mut state.segments {
            segment.spans.retain(|stream, span| !is_saved(stream, span.last));
        }
        let unneeded: Vec<Segment> = state.segments.extract_if(.., |segment| segment.spans.is_empty()).collect();
        state.bytes -= unneeded.iter().map(Segment::file_size).sum::<u64>();
        unneeded
    }

    /// The stopped replicas whose folders this one has taken over and emptied.
    fn emptied_replicas(&self) -> Vec<String> {
        let state = self.state.lock();
        let in_use: HashSet<_> = state.segments.iter().filter_map(|segment| segment.path.parent()).collect();
        let emptied = state.folders.iter().skip(1).filter(|folder| !in_use.contains(folder.path.as_path()));
        emptied.map(|folder| folder.replica.clone()).collect()
    }

    pub(super) fn note_damage(&self, paths: &[PathBuf]) {
        for segment in &mut self.state.lock().segments {
            segment.is_damaged |= paths.contains(&segment.path);
        }
    }
}

fn remove(segment: &Segment) -> std::io::Result<()> {
    let removed = match segment.is_damaged {
        false => fs::remove_file(&segment.path),
        true => folder::set_aside(&segment.path).map(|kept| {
            tracing::error!(file = %kept.display(), "part of a spool file is damaged; the rest has counted");
        }),
    };
    removed.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
