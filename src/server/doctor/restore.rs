//! Whether Postgres has been restored from a backup that is older than what Redis holds.

use super::{Finding, Level};
use crate::error::Result;
use crate::ledger::{REDIS_IS_AHEAD, lacks_saved_events_text};
use crate::server::Backend;

pub fn lost_sites(lost: usize) -> Option<Finding> {
    (lost > 0).then(|| {
        Level::Warning.of(format!(
            "{REDIS_IS_AHEAD}: it knows sites that Postgres does not ({lost}), whose data a server removes and never shows"
        ))
    })
}

pub async fn examine(backend: &Backend) -> Result<Vec<Finding>> {
    let mut findings = Vec::from_iter(lost_sites(backend.ledger.lost_sites().await?.len()));
    for site in backend.catalog.sites() {
        // A site that Redis cannot serve is a finding of its own, and must not hide the others.
        if backend.ledger.lacks_saved_events(site.id).await.unwrap_or(false) {
            findings.push(Level::Warning.of(lacks_saved_events_text(&site.name)));
        }
    }
    Ok(findings)
}
