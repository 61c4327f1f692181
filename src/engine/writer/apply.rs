//! Settles each event's status with Redis, and writes the batch.

use std::hash::Hasher;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use siphasher::sip::SipHasher13;

use crate::engine::batch::Batch;
use crate::engine::live::{Claim, Purpose, Write, Written};
use crate::engine::sum::Sum;
use crate::engine::{Engine, Event, OTHER, Overflow, RetryId, Status, Totals, Touch};
use crate::error::Result;
use crate::time::Zone;

const ADMITTED_MOST: usize = 100_000;
/// Claims are made again now and then, in case Redis has lost them.
const ADMITTED_FOR: Duration = Duration::from_secs(600);

pub type ArticleTotals = HashMap<String, Option<Totals>>;

/// Keys known to be within their cap, which need no claim.
pub struct Admitted {
    members: HashSet<u64>,
    since: Instant,
}

impl Default for Admitted {
    fn default() -> Self {
        Self { members: HashSet::default(), since: Instant::now() }
    }
}

impl Admitted {
    fn claims(&mut self, events: &[Event]) -> Vec<Claim> {
        if self.members.len() > ADMITTED_MOST || self.since.elapsed() > ADMITTED_FOR {
            *self = Self::default();
        }
        let mut claimed = HashSet::default();
        let touches = events.iter().filter(|event| event.is_counted()).flat_map(|event| &event.touches);
        touches
            .filter_map(claim)
            .filter(|claim| !self.members.contains(&claim.member) && claimed.insert(claim.member))
            .collect()
    }
}

impl Engine {
    /// Redis writes all of a batch or names what stands in the way, so each round settles some
    /// events and sums the batch again.
    pub(in crate::engine) async fn apply(
        &self,
        batch: &mut Batch,
        zone: Zone,
        purpose: Purpose,
        admitted: &mut Admitted,
    ) -> Result<ArticleTotals> {
        if batch.events.is_empty() {
            return Ok(ArticleTotals::default());
        }
        let mut seen = HashSet::default();
        for (event, _) in with_retry_ids(&mut batch.events).filter(|(_, id)| !seen.insert(id.hash)) {
            event.status = Status::Duplicate;
        }
        // Redis expires ids by its own clock, so a jump of the machine's cannot make a repeat count.
        let ids_expired_by = if self.clock.is_set() { batch.received } else { 0 };
        loop {
            let ids: Vec<RetryId> = with_retry_ids(&mut batch.events).map(|(_, id)| id).collect();
            let claims = admitted.claims(&batch.events);
            let write = Write {
                purpose,
                mark: batch.mark,
                now: batch.received,
                zone,
                ids: &ids,
                ids_expired_by,
                claims: &claims,
                sum: &Sum::of(&batch.events),
            };
            match self.live(batch.site).write(&write).await? {
                Written::Yes { totals, opened } => {
                    admitted.members.extend(claims.iter().map(|claim| claim.member));
                    self.note_opened(batch.site, opened);
                    return Ok(totals);
                }
                Written::KnownIds(positions) => {
                    let mut events: Vec<_> = with_retry_ids(&mut batch.events).collect();
                    positions.into_iter().for_each(|position| events[position].0.status = Status::Duplicate);
                }
                Written::OverCap(positions) => {
                    let refused = positions.into_iter().map(|position| claims[position].member).collect();
                    batch
                        .events
                        .iter_mut()
                        .filter(|event| event.is_counted())
                        .for_each(|event| overflow(event, &refused));
                }
            }
        }
    }
}

fn with_retry_ids(events: &mut [Event]) -> impl Iterator<Item = (&mut Event, RetryId)> {
    events.iter_mut().filter(|event| event.is_counted()).filter_map(|event| event.retry_id.map(|id| (event, id)))
}

fn claim(touch: &Touch) -> Option<Claim> {
    let cap = touch.cap.filter(|cap| cap.overflow != Overflow::Undecided)?;
    // The same on every replica, unlike the hashers of maps.
    let mut hasher = SipHasher13::new_with_keys(cap.day as u64, touch.series.id as u64);
    hasher.write(touch.key.as_bytes());
    Some(Claim { series: touch.series, cap, member: hasher.finish() })
}

fn overflow(event: &mut Event, refused: &HashSet<u64>) {
    for touch in &mut event.touches {
        match claim(touch).filter(|claim| refused.contains(&claim.member)).map(|claim| claim.cap.overflow) {
            Some(Overflow::CountAsOther) => (touch.key, touch.cap) = (OTHER.into(), None),
            Some(Overflow::RefuseEvent) => event.status = Status::OverLimit,
            Some(Overflow::Undecided) | None => {}
        }
    }
}
