//! Sends a batch to Redis once, and changes its events as the reply demands. Writers and replays both use this.

use foldhash::HashMap;
use uuid::Uuid;

use super::redis::{HookArguments, Purpose, Retirement, Write, Written};
use super::{Batch, Event, Ledger, RetryId, Series, SiteId, Status, Sum};
use crate::error::Result;
use crate::record::chunk;
use crate::time::Zone;

/// How a batch is sent.
#[derive(Clone, Copy)]
pub struct SendOptions {
    pub purpose: Purpose,
    pub lineage: Uuid,
    pub fence: i64,
    pub zone: Zone,
    /// Whether the callers may already have been told the events' statuses. Caps are then not checked again, and only
    /// duplicates are left out.
    pub was_answered: bool,
}

/// What came of sending a batch once.
pub enum Applied {
    Done {
        /// Whether write hooks ran, and have brought their features' caches up to this batch.
        caches_are_current: bool,
    },
    /// Nothing was written. Some events may have been changed, and the batch must be sent again.
    Retry,
    /// Nothing was written, because the site has another lineage or a later fence.
    Fenced { lineage: Uuid, fence: i64 },
    /// Nothing was written, because the site must first be recovered, or is retired.
    Closed { fence: i64, retirement: Option<Retirement> },
}

impl Ledger {
    /// Makes the decisions that need no store: it marks duplicates within the batch, and lets the features change it.
    pub(in crate::ledger) fn prepare(&self, batch: &mut Batch) {
        let mut firsts: HashMap<[u8; 16], RetryId> = HashMap::default();
        for event in batch.events.iter_mut().filter(|event| event.is_counted()) {
            if let Some(id) = event.retry_id {
                firsts.entry(id.hash).and_modify(|first| event.status = id.after(first)).or_insert(id);
            }
        }
        self.features.iter().for_each(|feature| feature.prepare_batch(batch));
    }

    /// Sends the batch once. Redis writes all of it, or writes nothing and says why.
    pub(in crate::ledger) async fn apply(&self, batch: &mut Batch, options: SendOptions) -> Result<Applied> {
        let SendOptions { purpose, lineage, fence, zone, was_answered } = options;
        if purpose == Purpose::Live {
            self.sync_on_first_use(batch.site).await;
        }
        let counted = || batch.events.iter().filter(|event| event.is_counted());
        let ids: Vec<RetryId> = counted().filter_map(|event| event.retry_id).collect();
        // Normally an id is known for as long as Redis has its key, so a jump of this machine's clock cannot make a
        // duplicate count. In two cases the batch's own time decides: under a test's clock, and when a keyless id is
        // replayed. A keyless id is short-lived, so one spool may rightly hold two counted events with the same id.
        let expired_by = |id: &RetryId| {
            if self.clock.is_fixed() || (was_answered && id.content.is_none()) { batch.received } else { 0 }
        };
        let claims = if was_answered {
            Vec::new()
        } else {
            self.caps.claims(batch.site, &batch.events, |event, visit| {
                self.features.iter().for_each(|feature| feature.for_each_capped_key(event, visit))
            })
        };
        let chunk = chunk::encode(counted().flat_map(|event| &event.record));
        let mut sum = Sum::of(&batch.events);
        let hooks = self.hook_arguments(batch.site, &sum);
        let generation = self.sent_registers.leave_out(batch.site, &mut sum);
        let write = Write {
            purpose,
            mark: batch.mark,
            lineage,
            fence,
            now: batch.received,
            zone,
            ids: &ids,
            ids_expired_by: &expired_by,
            claims: &claims,
            sum: &sum,
            generation,
            hooks: &hooks,
            chunk: chunk.as_deref(),
            journal_limit: self.journal_limit,
        };
        Ok(match self.site_redis(batch.site).write(&write).await? {
            Written::Done { hook_replies, generation, is_new, is_full } => {
                if purpose != Purpose::Probe {
                    self.caps.admit(batch.site, &claims);
                }
                self.note_opened(batch.site, generation.filter(|_| is_new));
                if is_full {
                    self.full_sites.add(batch.site);
                }
                if let Some(generation) = generation {
                    self.sent_registers.add(batch.site, generation, &mut sum);
                }
                let mut caches_are_current = !hook_replies.is_empty();
                for ((series, _), reply) in hooks.iter().zip(hook_replies) {
                    caches_are_current &=
                        self.owner_of(*series).is_some_and(|owner| owner.after_hook(batch.site, reply));
                }
                Applied::Done { caches_are_current }
            }
            Written::Sealed => {
                self.sent_registers.forget(batch.site);
                Applied::Retry
            }
            Written::Closed { fence, retirement } => Applied::Closed { fence, retirement },
            Written::Fenced { lineage, fence } => Applied::Fenced { lineage, fence },
            Written::KnownIds(known) => {
                mark_duplicates(&mut batch.events, &known, was_answered);
                Applied::Retry
            }
            Written::OverCap(refusals) => {
                self.caps.refuse(batch.site, &refusals, &mut batch.events, |event, is_refused| {
                    self.features.iter().for_each(|feature| feature.refuse_keys(event, is_refused))
                });
                Applied::Retry
            }
        })
    }

    /// The arguments for the write hook of each of the sum's series that has one.
    pub(super) fn hook_arguments(&self, site: SiteId, sum: &Sum) -> Vec<(Series, HookArguments)> {
        let hooked = sum.series.iter().filter(|(series, _)| self.redis.hooked.contains(series));
        hooked
            .filter_map(|(series, subtotals)| Some((*series, self.owner_of(*series)?.hook_arguments(site, subtotals))))
            .collect()
    }
}

/// Gives each event whose retry id is `known` the status of a duplicate or a conflict.
fn mark_duplicates(events: &mut [Event], known: &[RetryId], was_answered: bool) {
    let known: HashMap<[u8; 16], &RetryId> = known.iter().map(|id| (id.hash, id)).collect();
    for event in events.iter_mut().filter(|event| event.is_counted()) {
        match event.retry_id.and_then(|id| Some(id.after(known.get(&id.hash)?))) {
            // Another event took the id while Redis had lost this event. Both were answered `counted`, so both count.
            Some(Status::Conflict) if was_answered => event.retry_id = None,
            Some(status) => event.status = status,
            None => {}
        }
    }
}
