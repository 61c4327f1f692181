//! Whether Postgres has been restored from a backup that is older than what Redis holds.

use super::{Finding, Level};
use crate::error::Result;
use crate::server::Backend;

const AHEAD: &str = "Redis is ahead of Postgres, as after a restore from a backup";

pub async fn examine(backend: &Backend) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let lost = backend.ledger.lost_sites().await?.len();
    if lost > 0 {
        findings.push(Level::Warning.of(format!(
            "{AHEAD}: it knows sites that Postgres does not ({lost}), whose data a server removes and never shows"
        )));
    }
    for site in backend.catalog.sites() {
        // A site that Redis cannot serve is a finding of its own, and must not hide the others.
        if backend.ledger.lacks_saved_events(site.id).await.unwrap_or(false) {
            findings.push(Level::Warning.of(format!(
                "{AHEAD}: Postgres lacks events that were saved for site {}. They count if you send them again",
                site.name
            )));
        }
    }
    Ok(findings)
}
