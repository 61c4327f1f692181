//! Retry ids in Redis: a key for each, and in each generation a list of those that go to Postgres with it.

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::{CHUNKS, IDS, SiteRedis, unreadable};
use crate::error::Result;
use crate::ledger::RetryId;

/// Some hosts of Redis take no more than 3,999 arguments.
pub const IDS_AT_ONCE: usize = 1000;

/// The retry id of a caller with an API key, which is saved to Postgres. A generation lists them in the postcard
/// encoding.
#[derive(Clone, Copy, Serialize, Deserialize, sqlx::FromRow)]
pub struct DurableId {
    pub hash: [u8; 16],
    pub content: i64,
    pub expires: i64,
    /// For how many more seconds the id is kept.
    pub seconds: i64,
}

impl DurableId {
    pub fn of(id: &RetryId, now: i64) -> Option<Self> {
        let (content, seconds) = (id.content? as i64, (id.expires - now).max(1));
        Some(Self { hash: id.hash, content, expires: id.expires, seconds })
    }
}

impl SiteRedis<'_> {
    /// Some of a generation's ids from this position on, and the next position.
    pub async fn durable_ids(self, generation: &Generation, first: usize) -> Result<(Vec<DurableId>, usize)> {
        let lists: Vec<Vec<u8>> = self.run(&CHUNKS, (&*generation.stamp, &generation.name, first, "ids")).await?;
        let mut ids = Vec::new();
        for list in &lists {
            ids.extend(postcard::from_bytes::<Vec<DurableId>>(list).map_err(|_| unreadable("list of ids"))?);
        }
        Ok((ids, first + lists.len()))
    }

    /// Adds up to [`IDS_AT_ONCE`] ids to a set.
    pub async fn put_ids(self, set: &str, ids: &[DurableId]) -> Result<()> {
        let arguments: Vec<_> =
            ids.iter().map(|id| (&id.hash[..], value(id.expires, Some(id.content as u64)), id.seconds)).collect();
        self.run(&IDS, ("put", set, arguments)).await
    }

    /// The ids among `ids` that the set has, each with its stored expiry and content.
    pub async fn known_ids(self, set: &str, ids: &[RetryId]) -> Result<Vec<RetryId>> {
        let mut known = Vec::new();
        for ids in ids.chunks(IDS_AT_ONCE) {
            let hashes: Vec<&[u8]> = ids.iter().map(|id| &id.hash[..]).collect();
            let values: Vec<Option<String>> = self.run(&IDS, ("get", set, hashes)).await?;
            for (id, value) in ids.iter().zip(values) {
                known.extend(value.map(|value| parse_value(id.hash, &value)).transpose()?);
            }
        }
        Ok(known)
    }
}

/// The value of an id's key in Redis.
pub(super) fn value(expires: i64, content: Option<u64>) -> String {
    content.map_or_else(|| expires.to_string(), |content| format!("{expires}:{content:x}"))
}

pub(super) fn parse_value(hash: [u8; 16], value: &str) -> Result<RetryId> {
    let (expires, content) = value.split_once(':').map_or((value, None), |(expires, content)| (expires, Some(content)));
    let parse = || {
        let content = content.map(|content| u64::from_str_radix(content, 16)).transpose().ok()?;
        Some(RetryId { hash, expires: expires.parse().ok()?, content })
    };
    parse().ok_or_else(|| unreadable("retry id"))
}

/// One entry of a generation's list, or nothing if no id is to be kept.
pub(super) fn list(ids: &[RetryId], now: i64) -> Vec<u8> {
    let kept: Vec<DurableId> = ids.iter().filter_map(|id| DurableId::of(id, now)).collect();
    if kept.is_empty() { Vec::new() } else { postcard::to_stdvec(&kept).expect("memory takes any list") }
}
