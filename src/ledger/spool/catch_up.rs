//! While events wait in the spool, their site can get another zone, lose days to a purge or counts to an
//! erasure, or prove to have an article already.

use super::entry::Entry;
use crate::ledger::detail::PseudonymKey;
use crate::ledger::revision::Purge;
use crate::ledger::totals::saved_articles;
use crate::ledger::windows::Erasure;
use crate::ledger::{Event, Overflow, SiteRef};
use crate::error::Result;
use crate::stores::Transaction;

/// Whether any view could be refused for being of a new article.
pub fn has_doubtful_views(entries: &[Entry]) -> bool {
    doubtful_articles(entries).next().is_some()
}

pub async fn with_changes(
    transaction: &mut Transaction,
    site: SiteRef,
    key: &PseudonymKey,
    entries: &mut [Entry],
) -> Result<()> {
    let Some(earliest) = entries.iter().map(|entry| entry.header.fence).min() else { return Ok(()) };
    let purges = Purge::since(transaction, site.id, earliest).await?;
    let erasures = Erasure::since(transaction, site.id, earliest).await?;
    let doubtful: Vec<&str> = doubtful_articles(entries).collect();
    let known = saved_articles(transaction, site.id, &doubtful).await?;
    for Entry { header, batch } in entries {
        for event in &mut batch.events {
            event.cut_in(site.zone, batch.received);
            let Some(article) = doubtful_article(event) else { continue };
            if known.contains(article) {
                event.cap = None;
            } else if let Some(cap) = &mut event.cap {
                cap.overflow = Overflow::RefuseEvent;
            }
        }
        for purge in purges.iter().filter(|purge| purge.purged_at >= header.fence && !purge.spares(header.written_at)) {
            batch.events.retain(|event| !purge.covers(event));
        }
        for erasure in erasures.iter().filter(|erasure| erasure.erased_at >= header.fence) {
            batch.events.retain(|event| !erasure.covers(event, key));
        }
    }
    Ok(())
}

fn doubtful_articles(entries: &[Entry]) -> impl Iterator<Item = &str> {
    let queued = entries.iter().filter(|entry| entry.header.is_queued());
    queued.flat_map(|entry| &entry.batch.events).filter_map(doubtful_article)
}

fn doubtful_article(event: &Event) -> Option<&str> {
    event.article().filter(|_| event.cap.is_some())
}
