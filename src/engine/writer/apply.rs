//! Settles each event's status with Redis, and writes the batch.

use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};

use crate::engine::batch::Batch;
use crate::engine::journal::chunk;
use crate::engine::live::{Purpose, Write, Written};
use crate::engine::sum::Sum;
use crate::engine::{Engine, Event, RetryId, Status, Totals};
use crate::error::Result;
use crate::time::Zone;

pub type ArticleTotals = HashMap<String, Totals>;

impl Engine {
    /// Redis writes all of a batch or names what stands in the way, so each round settles some
    /// events and sums the batch again.
    pub(in crate::engine) async fn apply(
        &self,
        batch: &mut Batch,
        zone: Zone,
        purpose: Purpose,
    ) -> Result<ArticleTotals> {
        if batch.events.is_empty() {
            return Ok(ArticleTotals::default());
        }
        let mut seen = HashSet::default();
        mark_duplicates(&mut batch.events, |id| !seen.insert(id.hash));
        // Redis expires ids by its own clock, so a jump of the machine's cannot make a repeat count.
        let ids_expired_by = if self.clock.is_set() { batch.received } else { 0 };
        let lane = self.lane(batch.site);
        loop {
            self.allowances.charge(batch.site, &mut batch.events);
            let counted = || batch.events.iter().filter(|event| event.is_counted());
            let ids: Vec<RetryId> = counted().filter_map(|event| event.retry_id).collect();
            let claims = self.caps.claims(batch.site, &batch.events);
            let chunk = chunk::encode(counted().flat_map(|event| &event.record));
            let write = Write {
                purpose,
                mark: batch.mark,
                fence: lane.fence.load(Ordering::Relaxed),
                now: batch.received,
                zone,
                ids: &ids,
                ids_expired_by,
                claims: &claims,
                sum: &Sum::of(&batch.events),
                chunk: chunk.as_deref(),
                journal_limit: self.journal_limit,
            };
            match self.live(batch.site).write(&write).await? {
                Written::Yes { totals, opened, is_full } => {
                    if purpose != Purpose::Probe {
                        self.caps.admit(batch.site, &claims);
                    }
                    self.note_opened(batch.site, opened);
                    if is_full {
                        self.full_journals.add(batch.site);
                    }
                    return Ok(totals);
                }
                Written::Fenced(fence) => lane.fence.store(fence, Ordering::Relaxed),
                Written::KnownIds(known) => mark_duplicates(&mut batch.events, |id| known.contains(&id.hash)),
                Written::OverCap(refusals) => self.caps.refuse(batch.site, &refusals, &mut batch.events),
            }
        }
    }
}

fn mark_duplicates(events: &mut [Event], mut is_repeat: impl FnMut(RetryId) -> bool) {
    for event in events.iter_mut().filter(|event| event.is_counted()) {
        if event.retry_id.is_some_and(&mut is_repeat) {
            event.status = Status::Duplicate;
        }
    }
}
