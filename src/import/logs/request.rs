//! Hashes a log line, so that a later import can recognise it.
//!
//! These hashes are stored in Postgres, so the way they are computed must never change.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use siphasher::sip128::{self, Hasher128};

use super::line::Entry;
use super::page_view::PageView;
use crate::import::context::ImportContext;
use crate::import::report::Skip;
use crate::import::seen_rows::SeenRows;

/// A line that is a page view, or that `/stats/intake` shows as dropped.
///
/// The order of the fields is the sort order. Within a second, it brings together lines with the same fallback hash,
/// and within each of those groups, identical lines.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    /// The request's time, in Unix seconds.
    pub second: i64,
    /// A hash with no key, for when the key that made `hash` is lost. See [`crate::import::seen_rows`].
    pub fallback_hash: u32,
    /// A keyed hash of the line. Identical lines have the same hash.
    pub hash: u64,
    /// The line number in the file.
    pub line: u64,
    /// The line's position among the log's requests, from 1.
    pub number: u64,
    pub outcome: Result<PageView, Skip>,
}

pub struct LineHasher {
    pub seen_rows: SeenRows,
    keyed: sip128::SipHasher13,
}

impl Request {
    /// The memory that the request takes, in bytes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.outcome.as_ref().map_or(0, PageView::text_bytes)
    }

    /// The id that is stored. Identical lines in one log are separate requests, so the id combines the hash with the
    /// number of identical lines before this one.
    pub fn id(&self, repeats_before: u64) -> u64 {
        self.hash.wrapping_add(repeats_before.wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

impl LineHasher {
    pub fn new(ImportContext { core, site, started }: &ImportContext) -> Self {
        let secret = core.secret_for(site, *started, *started);
        let key_tag = Some(secret.hash(&[b"line key"]).cast_signed());
        Self { seen_rows: SeenRows { site: site.id, key_tag }, keyed: secret.hasher(&[b"line"]) }
    }

    /// Returns `None` for a line that is neither counted nor shown in `/stats/intake`.
    ///
    /// A dropped line's status goes into both hashes. So a line that was once dropped as a bot's gets a new id, and
    /// counts, after the settings are corrected.
    pub fn request(&self, entry: &Entry, line: u64, number: u64, outcome: Result<PageView, Skip>) -> Option<Request> {
        let second = entry.at.timestamp();
        let (mut keyed, mut fallback_hash) = (self.keyed, SipHasher13::new());
        fallback_hash.write(&second.to_le_bytes());
        match &outcome {
            Ok(_) => fallback_hash.write(entry.path().as_bytes()),
            Err(skip) => {
                let status = skip.status()?.name().as_bytes();
                fallback_hash.write(status);
                keyed.write(status);
            }
        }
        if outcome == Err(Skip::Ignored) {
            // Nothing about an ignored visitor may be stored, not even a hash of the line.
            keyed.write(&second.to_le_bytes());
        } else {
            entry.identity().into_iter().for_each(|part| keyed.write(part));
        }
        Some(Request {
            second,
            fallback_hash: fallback_hash.finish() as u32,
            hash: keyed.finish128().h1,
            line,
            number,
            outcome,
        })
    }
}
