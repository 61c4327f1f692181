//! Settles each event's status with Redis.

use foldhash::HashMap;
use uuid::Uuid;

use super::redis::{HookReplies, Purpose, Retirement, Write, Written};
use super::{Batch, Event, Ledger, RetryId, Status, Sum};
use crate::error::Result;
use crate::record::chunk;
use crate::time::Zone;

/// How a batch is sent.
#[derive(Clone, Copy)]
pub struct Sending {
    pub purpose: Purpose,
    pub lineage: Uuid,
    pub fence: i64,
    pub zone: Zone,
    /// Whether its events may have been answered as they stand, so that only a repeat is left out.
    pub is_settled: bool,
}

pub enum Applied {
    Yes(HookReplies),
    /// Some events have another status or value, and the batch must be sent again.
    Changed,
    Fenced {
        lineage: Uuid,
        fence: i64,
    },
    Closed {
        fence: i64,
        retirement: Option<Retirement>,
    },
}

impl Ledger {
    /// Settles what takes no store: repeats within the batch, and whatever features decide from memory.
    pub(in crate::ledger) fn settle(&self, batch: &mut Batch) {
        let mut firsts: HashMap<[u8; 16], RetryId> = HashMap::default();
        for event in batch.events.iter_mut().filter(|event| event.is_counted()) {
            if let Some(id) = event.retry_id {
                firsts.entry(id.hash).and_modify(|first| event.status = id.after(first)).or_insert(id);
            }
        }
        self.features.iter().for_each(|feature| feature.prepare_batch(batch));
    }

    /// Sends the batch once. Redis writes all of it, or names what stands in the way.
    pub(in crate::ledger) async fn apply(&self, batch: &mut Batch, sending: Sending) -> Result<Applied> {
        let Sending { purpose, lineage, fence, zone, is_settled } = sending;
        let counted = || batch.events.iter().filter(|event| event.is_counted());
        let ids: Vec<RetryId> = counted().filter_map(|event| event.retry_id).collect();
        // Redis expires ids by its own clock, so a jump of the machine's cannot make a repeat count. But a replay
        // renews them, and a keyless id lasts so briefly that it may have counted twice within one spool.
        let expired_by =
            |id: &RetryId| if self.clock.is_set() || (is_settled && id.content.is_none()) { batch.received } else { 0 };
        let claims = if is_settled { Vec::new() } else { self.caps.claims(batch.site, &batch.events, &self.features) };
        let chunk = chunk::encode(counted().flat_map(|event| &event.record));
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
            sum: &Sum::of(&batch.events),
            chunk: chunk.as_deref(),
            journal_limit: self.journal_limit,
        };
        Ok(match self.site_redis(batch.site).write(&write).await? {
            Written::Yes { replies, opened, is_full } => {
                if purpose != Purpose::Probe {
                    self.caps.admit(batch.site, &claims);
                }
                self.note_opened(batch.site, opened);
                if is_full {
                    self.full_sites.add(batch.site);
                }
                Applied::Yes(replies)
            }
            Written::Closed { fence, retirement } => Applied::Closed { fence, retirement },
            Written::Fenced { lineage, fence } => Applied::Fenced { lineage, fence },
            Written::KnownIds(known) => {
                mark_repeats(&mut batch.events, &known, is_settled);
                Applied::Changed
            }
            Written::OverCap(refusals) => {
                self.caps.refuse(batch.site, &refusals, &mut batch.events, &self.features);
                Applied::Changed
            }
        })
    }
}

fn mark_repeats(events: &mut [Event], known: &[RetryId], is_settled: bool) {
    let known: HashMap<[u8; 16], &RetryId> = known.iter().map(|id| (id.hash, id)).collect();
    for event in events.iter_mut().filter(|event| event.is_counted()) {
        match event.retry_id.and_then(|id| Some(id.after(known.get(&id.hash)?))) {
            // Another event took the id while Redis lacked this one, and both were answered `counted`.
            Some(Status::Conflict) if is_settled => event.retry_id = None,
            Some(status) => event.status = status,
            None => {}
        }
    }
}
