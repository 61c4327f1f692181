//! Which rows and lines a site has had: the table `imported_rows`.
//!
//! A row of it is a chunk of the ids of one local hour, so a purge of days can forget just theirs.
//!
//! A log's line names a visitor, so its id is a keyed hash. That key stays behind when a site is exported, and
//! `forget_visitors_daily` destroys it. Such a line is then known by its outline: a hash, with no key, of only
//! its second and its path.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use futures_util::TryStreamExt;
use sqlx::{PgConnection, Row};

use crate::ledger::SiteId;

/// A margin that finds a row whose time was read in any other zone.
pub const ANY_ZONE_MARGIN: i64 = 26 * 3600;

#[derive(Clone, Copy)]
pub struct RowId {
    /// The start of its local hour.
    pub hour: i64,
    pub hash: u64,
    /// Only a log's lines have one.
    pub fallback_hash: Option<u32>,
}

/// The ids of one site that are made with one key, or with none.
#[derive(Clone, Copy)]
pub struct SeenRows {
    pub site: SiteId,
    pub key_tag: Option<i64>,
}

pub struct Lookup {
    /// The hashes that the site has not had.
    pub new: HashSet<u64>,
    /// How many lines with each outline it has had under other keys.
    pub under_other_keys: HashMap<u32, u64>,
}

impl SeenRows {
    /// Looks in the hours of the ids, and `margin` seconds around them.
    pub async fn look_up(self, connection: &mut PgConnection, ids: &[RowId], margin: i64) -> sqlx::Result<Lookup> {
        let mut new: HashSet<u64> = ids.iter().map(|id| id.hash).collect();
        let mut under_other_keys: HashMap<u32, u64> =
            ids.iter().filter_map(|id| Some((id.fallback_hash?, 0))).collect();
        let (firsts, lasts): (Vec<i64>, Vec<i64>) = spans(ids, margin).into_iter().unzip();
        let query = sqlx::query(
            "SELECT c.* FROM unnest($2::bigint[], $3::bigint[]) s (first, last),
             LATERAL (SELECT ids, CASE WHEN key_tag <> $4 THEN outlines END AS outlines FROM imported_rows
                      WHERE site = $1 AND hour BETWEEN s.first AND s.last OFFSET 0) c",
        );
        let mut chunks = query.bind(self.site).bind(firsts).bind(lasts).bind(self.key_tag).fetch(connection);
        while let Some(chunk) = chunks.try_next().await? {
            for hash in chunk.try_get::<&[u8], _>("ids")?.as_chunks().0 {
                new.remove(&u64::from_le_bytes(*hash));
            }
            for fallback_hash in chunk.try_get::<Option<&[u8]>, _>("outlines")?.unwrap_or_default().as_chunks().0 {
                under_other_keys.entry(u32::from_le_bytes(*fallback_hash)).and_modify(|lines| *lines += 1);
            }
        }
        Ok(Lookup { new, under_other_keys })
    }

    /// For the transaction that adds their counts.
    pub async fn record(self, connection: &mut PgConnection, ids: &[RowId]) -> sqlx::Result<()> {
        let mut chunks: BTreeMap<i64, (Vec<u8>, Option<Vec<u8>>)> = BTreeMap::new();
        for id in ids {
            let (hashes, fallback_hashes) = chunks.entry(id.hour).or_default();
            hashes.extend(id.hash.to_le_bytes());
            if let Some(fallback_hash) = id.fallback_hash {
                fallback_hashes.get_or_insert_default().extend(fallback_hash.to_le_bytes());
            }
        }
        let (hours, (hashes, fallback_hashes)): (Vec<_>, (Vec<_>, Vec<_>)) = chunks.into_iter().unzip();
        let query = sqlx::query(
            "INSERT INTO imported_rows (site, key_tag, hour, ids, outlines)
             SELECT $1, $2, * FROM unnest($3::bigint[], $4::bytea[], $5::bytea[])",
        );
        query
            .bind(self.site)
            .bind(self.key_tag)
            .bind(hours)
            .bind(hashes)
            .bind(fallback_hashes)
            .execute(connection)
            .await?;
        Ok(())
    }
}

/// The first and last starts of the chunks to read. No chunk is in two spans.
fn spans(ids: &[RowId], margin: i64) -> Vec<(i64, i64)> {
    // A chunk that was cut in another zone starts within an hour of today's.
    let reach = margin + 3599;
    let mut spans: Vec<(i64, i64)> = Vec::new();
    for hour in ids.iter().map(|id| id.hour).collect::<BTreeSet<_>>() {
        match spans.last_mut() {
            Some((_, last)) if hour - reach <= *last => *last = hour + reach,
            _ => spans.push((hour - reach, hour + reach)),
        }
    }
    spans
}
