//! While events wait in the spool, their site can get another time zone or have data removed. A replay applies
//! those changes to them first.

use crate::error::Result;
use crate::ledger::log_entry::Entry;
use crate::ledger::revision::Purge;
use crate::ledger::{Ledger, Overflow, SiteRef};
use crate::stores::Transaction;

/// Whether any queued event could be refused for having a new key.
pub fn may_be_refused(entries: &[Entry]) -> bool {
    let mut queued = entries.iter().filter(|entry| entry.header.is_queued()).flat_map(|entry| &entry.batch.events);
    queued.any(|event| event.cap.is_some_and(|cap| cap.overflow != Overflow::CountAsOther))
}

impl Ledger {
    /// Puts the events into the site's current time zone, and leaves out the events that were removed meanwhile.
    pub(super) async fn apply_later_changes(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        entries: &mut [Entry],
    ) -> Result<()> {
        let Some(earliest) = Entry::earliest_fence(entries) else { return Ok(()) };
        let purges = Purge::since(transaction, site.id, earliest).await?;
        for entry in entries.iter_mut() {
            let (received, written_at) = (entry.batch.received, entry.header.written_at);
            entry.batch.events.iter_mut().for_each(|event| event.rebucket(site.zone, received));
            for purge in purges.iter().filter(|purge| !purge.spares(written_at)) {
                entry.apply_removal(purge.purged_at, |event| purge.covers(event));
            }
        }
        for feature in &self.features {
            feature.before_replay(transaction, site.id, entries).await?;
        }
        Ok(())
    }
}
