//! Remembers which rows and log lines a site has imported, in the table `imported_rows`.
//!
//! Each table row is a chunk of ids from one hour in the site's zone, so a purge can delete just the ids of its days.
//!
//! A log line identifies a visitor, so its id is a keyed hash. The key can be lost: an export of the site leaves it
//! out, and `forget_visitors_daily` destroys it. So each line also has a fallback hash (the column `outlines`), which
//! needs no key because it covers nothing personal, only the line's second and path.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use futures_util::TryStreamExt;
use sqlx::{PgConnection, Row};

use crate::ledger::SiteId;

/// A search margin, in seconds, that finds a row even if an earlier import read its time in another time zone.
pub const ANY_ZONE_MARGIN: i64 = 26 * 3600;

/// Identifies a log line or a row of Umami.
#[derive(Clone, Copy)]
pub struct RowId {
    /// The start of the row's hour in the site's zone.
    pub hour: i64,
    pub hash: u64,
    /// Set only for log lines.
    pub fallback_hash: Option<u32>,
}

/// One site's imported ids.
#[derive(Clone, Copy)]
pub struct SeenRows {
    pub site: SiteId,
    /// Identifies the key that this import hashes with. `None` if its hashes have no key, as for Umami.
    pub key_tag: Option<i64>,
}

/// The result of [`SeenRows::look_up`].
pub struct Lookup {
    /// The hashes that the site has not imported yet.
    pub new: HashSet<u64>,
    /// For each fallback hash, how many lines the site has imported under other keys.
    pub under_other_keys: HashMap<u32, u64>,
}

impl SeenRows {
    /// Looks the ids up in their own hours, and within `margin` seconds of those hours.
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

    /// Marks the ids as imported. Call this in the transaction that adds their counts.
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

/// The inclusive ranges of `hour` to read. They do not overlap, so no chunk is read twice.
fn spans(ids: &[RowId], margin: i64) -> Vec<(i64, i64)> {
    // A chunk that was saved when the site had another zone may start up to an hour earlier or later.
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
