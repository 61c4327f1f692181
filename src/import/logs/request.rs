//! A line that adds to a figure or to the intake, and the hashes by which it is known again.
//!
//! Stored rows hold these hashes, so the functions never change.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use siphasher::sip128::{self, Hasher128};

use super::line::Entry;
use super::page_view::PageView;
use crate::import::context::ImportContext;
use crate::import::report::Skip;
use crate::import::seen_rows::SeenRows;

/// In the order of its fields, lines with one outline come together, and among them equal lines.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    pub second: i64,
    pub fallback_hash: u32,
    /// Equal lines have the same.
    pub hash: u64,
    pub line: u64,
    /// Its place among the log's requests.
    pub number: u64,
    pub outcome: Result<PageView, Skip>,
}

pub struct LineHasher {
    pub seen_rows: SeenRows,
    keyed: sip128::SipHasher13,
}

impl Request {
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.outcome.as_ref().map_or(0, PageView::text_bytes)
    }

    /// Equal lines of one log are separate requests, so each is known by how many came before it.
    pub fn id(&self, equals_before: u64) -> u64 {
        self.hash.wrapping_add(equals_before.wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

impl LineHasher {
    pub fn new(ImportContext { core, site, started }: &ImportContext) -> Self {
        let secret = core.secret_for(site, *started, *started);
        let key_tag = Some(secret.hash(&[b"line key"]).cast_signed());
        Self { seen_rows: SeenRows { site: site.id, key_tag }, keyed: secret.hasher(&[b"line"]) }
    }

    /// `None` for a line that leaves no trace. The verdict is in both hashes, so a line that was taken for a bot's
    /// can still count once the settings are right.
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
            // Nothing may be kept of who is ignored.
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
