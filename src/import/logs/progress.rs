//! How far each log has been imported: the table `imports`.
//!
//! A log is known by its content, so its name and compression do not matter. Only requests count
//! as its lines here, which leaves a half-written last line for the next import.
//!
//! - `fingerprint`: a 16-byte hash of the first request, then one of the second, if there is one.
//! - `lines`: how many requests have been imported.
//! - `digest`: 8-byte hashes of everything up to each [landmark](is_landmark), then up to `lines`.
//!   They show whether a file is this log (whole, grown, or an earlier copy) or only starts like it.
//!
//! Hashes are keyed with the installation's secret, so they give away no visitor.

use std::hash::Hasher;

use anyhow::ensure;
use siphasher::sip128::{Hasher128, SipHasher13};
use sqlx::PgConnection;

const HASH: usize = 16;

/// Every request up to the 32nd, then 16 in each doubling: some 330 in ten million.
fn is_landmark(lines: u64) -> bool {
    lines >> lines.trailing_zeros() < 32
}

/// The requests read so far from one file.
#[derive(Clone)]
pub struct Trail {
    hasher: SipHasher13,
    fingerprint: Vec<u8>,
    lines: u64,
    landmarks: Vec<u8>,
}

/// A row of `imports`.
#[derive(Clone, Default, sqlx::FromRow)]
pub struct Progress {
    fingerprint: Vec<u8>,
    #[sqlx(try_from = "i64")]
    lines: u64,
    digest: Vec<u8>,
}

/// What the last request of a trail says about the log that the file was taken for.
#[derive(Debug, PartialEq)]
pub enum Comparison {
    Same,
    /// Not known until the next landmark.
    Unchecked,
    Different,
    New,
}

impl Trail {
    pub fn new(hasher: SipHasher13) -> Self {
        Self { hasher, fingerprint: Vec::new(), lines: 0, landmarks: Vec::new() }
    }

    pub fn push(&mut self, request: &[u8]) {
        self.hasher.write(request);
        self.hasher.write(b"\n");
        self.lines += 1;
        if self.lines <= 2 {
            self.fingerprint.extend(self.hasher.finish128().as_bytes());
        }
        if is_landmark(self.lines) {
            self.landmarks.extend(self.hash());
        }
    }

    pub fn lines(&self) -> u64 {
        self.lines
    }

    pub fn progress(&self) -> Progress {
        Progress {
            fingerprint: self.fingerprint.clone(),
            lines: self.lines,
            digest: [&self.landmarks[..], &self.hash()].concat(),
        }
    }

    pub fn compare(&self, saved: &Progress) -> Comparison {
        let agrees = if self.lines > saved.lines {
            return Comparison::New;
        } else if self.lines == saved.lines {
            saved.digest.ends_with(&self.hash())
        } else if is_landmark(self.lines) {
            saved.digest.starts_with(&self.landmarks)
        } else {
            return Comparison::Unchecked;
        };
        if agrees { Comparison::Same } else { Comparison::Different }
    }

    fn hash(&self) -> [u8; 8] {
        self.hasher.finish128().h1.to_le_bytes()
    }
}

impl Progress {
    /// Whether nothing of the log has been imported.
    pub fn is_empty(&self) -> bool {
        self.lines == 0
    }

    /// Waits for this log's turn, which lasts until the connection's transaction ends. Gives the saved
    /// progress of the log that starts like this one, if any. Either may have had only one request.
    pub async fn take_turn(&self, connection: &mut PgConnection, site: i32) -> sqlx::Result<Self> {
        sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), $2))")
            .bind(&self.fingerprint[..HASH])
            .bind(i64::from(site))
            .execute(&mut *connection)
            .await?;
        let saved = sqlx::query_as(
            "SELECT fingerprint, lines, digest FROM imports
             WHERE site = $1 AND (fingerprint = $2 OR fingerprint BETWEEN $3 AND $4)
             ORDER BY lines DESC LIMIT 1",
        )
        .bind(site)
        .bind(&self.fingerprint[..HASH])
        .bind(&self.fingerprint)
        .bind([&self.fingerprint[..], &[u8::MAX; HASH]].concat())
        .fetch_optional(connection)
        .await?;
        Ok(saved.unwrap_or_default())
    }

    /// Replaces `saved`, in the transaction that adds the counts of the lines between the two. It
    /// checks the old row, because the lock goes with its connection.
    pub async fn save(&self, connection: &mut PgConnection, site: i32, saved: &Self) -> anyhow::Result<()> {
        let removed = sqlx::query("DELETE FROM imports WHERE site = $1 AND fingerprint = $2 AND lines = $3")
            .bind(site)
            .bind(&saved.fingerprint)
            .bind(saved.lines as i64)
            .execute(&mut *connection)
            .await?;
        let added = sqlx::query(
            "INSERT INTO imports (site, fingerprint, lines, digest) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        )
        .bind(site)
        .bind(&self.fingerprint)
        .bind(self.lines as i64)
        .bind(&self.digest)
        .execute(connection)
        .await?;
        ensure!(
            removed.rows_affected() == u64::from(saved.lines > 0) && added.rows_affected() == 1,
            "another import or a purge changed this log's progress; run the command again"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comparisons(saved: &[u32], file: &[u32]) -> Vec<Comparison> {
        let new = || Trail::new(SipHasher13::new());
        let mut earlier = new();
        saved.iter().for_each(|request| earlier.push(&request.to_le_bytes()));
        let (saved, mut trail) = (earlier.progress(), new());
        let compare = |request: &u32| {
            trail.push(&request.to_le_bytes());
            trail.compare(&saved)
        };
        file.iter().map(compare).collect()
    }

    #[test]
    fn only_the_lines_that_a_log_has_gained_are_new() {
        let log: Vec<u32> = (0..300).collect();
        for saved in 0..log.len() {
            let found = comparisons(&log[..saved], &log);
            assert!(!found.contains(&Comparison::Different));
            assert_eq!(found.iter().position(|line| *line == Comparison::New), Some(saved));
        }
    }

    #[test]
    fn a_change_anywhere_is_noticed_within_a_sixteenth_of_its_place() {
        let log: Vec<u32> = (0..300).collect();
        for place in 0..log.len() {
            let mut changed = log.clone();
            changed[place] = u32::MAX;
            let noticed = comparisons(&log, &changed).iter().position(|line| *line == Comparison::Different);
            assert!((place..=place + place / 16).contains(&noticed.unwrap()), "{place}");
        }
    }
}
