//! What an old release left in Redis.
//!
//! To this release such a site is closed, so nothing reads or writes it before a recovery, and the conversion is a
//! step of that. Old keys are then also converted if they turn up after the upgrade, as from an old snapshot.

use std::sync::LazyLock;

use async_trait::async_trait;

use super::journal;
use crate::error::Result;
use crate::ledger::{Feature, SiteRedis, script};
use crate::record::chunk;
use crate::stores::Script;

static CONVERT: LazyLock<Script> = LazyLock::new(|| script(&[include_str!("redis.lua")]));

/// Few enough that Redis is never held up for long.
const CHUNKS_AT_ONCE: usize = 32;

pub struct RedisConversion;

#[async_trait]
impl Feature for RedisConversion {
    async fn before_recovery(&self, redis: SiteRedis<'_>) -> Result<()> {
        let (has_old_writer, generations): (bool, Vec<String>) = redis.run(&CONVERT, "convert_state").await?;
        if has_old_writer {
            tracing::error!(site = redis.site, "a replica of an earlier release is writing to Redis: stop it");
        }
        for generation in generations {
            convert_journal(redis, &generation).await?;
        }
        let mut cursor = 0u64;
        loop {
            cursor = redis.run(&CONVERT, ("drop_totals", cursor)).await?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}

async fn convert_journal(redis: SiteRedis<'_>, generation: &str) -> Result<()> {
    let stamp: String = redis.run(&CONVERT, "stamp").await?;
    for first in (0..).step_by(CHUNKS_AT_ONCE) {
        let chunks: Vec<Vec<u8>> = redis.run(&CONVERT, ("read_chunks", generation, first, CHUNKS_AT_ONCE)).await?;
        let old = (first..).zip(&chunks).filter(|(_, chunk)| chunk.first() == Some(&journal::OLD_VERSION));
        let replacements: Vec<_> =
            old.map(|(position, chunk): (usize, _)| (position, chunk, converted(chunk))).collect();
        redis.run::<()>(&CONVERT, ("replace_chunks", generation, replacements)).await?;
        if chunks.len() < CHUNKS_AT_ONCE {
            break;
        }
    }
    redis.run(&CONVERT, ("end_journal", generation, stamp)).await
}

/// A damaged chunk becomes an empty one, which a save reports as damaged.
fn converted(old: &[u8]) -> Vec<u8> {
    journal::decode(old).and_then(|records| chunk::encode(&records)).unwrap_or_default()
}
