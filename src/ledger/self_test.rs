//! Finds out at the start whether Redis denies any command, by a real write under an id that no site has.

use uuid::Uuid;

use super::caps::Claim;
use super::redis::{Opening, Purpose, Write};
use super::{
    Cap, CapRule, CappedList, Channel, ChannelKind, Event, Increment, Ledger, Mark, NO_SITE, Overflow, RetryId, Series,
    Sum,
};
use crate::error::Result;
use crate::fair_semaphore::Caller;
use crate::record::{Record, chunk};
use crate::time::{Range, Zone};

/// The self-test adds to this key and bucket of every series that has a write hook.
pub const SELF_TEST_KEY: &str = "rehearsal";
const SELF_TEST_DAY: i64 = 0;

const CHANNEL: Channel = Channel::new(&ChannelKind { code: 0, name: SELF_TEST_KEY, intake_prefix: SELF_TEST_KEY });
const CAPPED_LIST: CappedList = CappedList {
    series: Series::INTAKE,
    name: SELF_TEST_KEY,
    rule: &CapRule { setting: SELF_TEST_KEY, shares: 1, least_share: 1, bytes_per_slot: None },
};

impl Ledger {
    /// Takes one event through every command of every script, and leaves nothing behind.
    pub async fn self_test(&self) -> Result<()> {
        let (redis, now) = (self.site_redis(NO_SITE), self.clock.seconds());
        let (mark, lineage) = (Mark::first(), Uuid::nil());
        redis.close(mark.id).await?;
        redis.open(mark.id, Opening { lineage, id_set: "", fence: 0, zone: Zone::UTC }).await?;
        let id = RetryId { hash: mark.id.into_bytes(), expires: now + 60, content: Some(0) };
        let cap = Cap { day: SELF_TEST_DAY, keys: u32::MAX, overflow: Overflow::RefuseEvent };
        let increments = self.redis.hooked.iter().map(|series| Increment::new(*series, SELF_TEST_DAY, SELF_TEST_KEY));
        let events = [Event::counted(CHANNEL, SELF_TEST_DAY, increments.collect())];
        let sum = Sum::of(&events);
        redis
            .write(&Write {
                purpose: Purpose::Live,
                mark,
                lineage,
                fence: 0,
                now,
                zone: Zone::UTC,
                ids: &[id],
                ids_expired_by: &|_| now,
                claims: &[Claim::new(CAPPED_LIST, &mark.id.to_string(), cap, Caller::Keyed)],
                sum: &sum,
                generation: None,
                hooks: &self.hook_arguments(NO_SITE, &sum),
                chunk: chunk::encode([&Record::default()]).as_deref(),
                journal_limit: u32::MAX.into(),
            })
            .await?;

        for feature in &self.features {
            feature.self_test(redis).await?;
        }
        for generation in redis.generations().await? {
            for (series, _) in &generation.sizes {
                redis.scan(&generation, *series, Range::ALL, 0).await?;
            }
            redis.chunks(&generation, 0).await?;
        }

        redis.forget_batch(lineage, mark.id, &id).await?;
        redis.forget_caps(SELF_TEST_DAY).await?;
        redis.erase().await
    }
}
