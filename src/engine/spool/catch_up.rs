//! While events wait in the spool, their site can get another zone, lose days to a purge, or prove to
//! have an article already.

use foldhash::HashSet;

use super::entry::Entry;
use crate::engine::revision::Purge;
use crate::engine::{Overflow, Series, SiteId, SiteRef, Touch};
use crate::error::Result;
use crate::stores::Transaction;
use crate::time::Step;

/// Whether any view could be refused for being of a new article.
pub fn has_doubtful_views(entries: &[Entry]) -> bool {
    touches(entries).any(is_doubtful_view)
}

pub async fn with_changes(transaction: &mut Transaction, site: SiteRef, entries: &mut [Entry]) -> Result<()> {
    let Some(earliest) = entries.iter().map(|entry| entry.spooled_at).min() else { return Ok(()) };
    let purges = Purge::since(transaction, site.id, earliest).await?;
    let known = known_articles(transaction, site.id, entries).await?;
    for Entry { spooled_at, batch } in entries {
        for event in &mut batch.events {
            event.cut_in(site.zone, batch.received);
            for view in event.touches.iter_mut().filter(|touch| is_doubtful_view(touch)) {
                match &mut view.cap {
                    Some(cap) if !known.contains(&*view.key) => cap.overflow = Overflow::RefuseEvent,
                    cap => *cap = None,
                }
            }
        }
        for purge in purges.iter().filter(|purge| purge.purged_at >= *spooled_at) {
            batch.events.retain(|event| !purge.covers(event));
        }
    }
    Ok(())
}

fn touches(entries: &[Entry]) -> impl Iterator<Item = &Touch> {
    entries.iter().flat_map(|entry| &entry.batch.events).flat_map(|event| &event.touches)
}

fn is_doubtful_view(touch: &Touch) -> bool {
    touch.series == Series::ARTICLES && touch.cap.is_some()
}

/// Of the doubtful views' articles, those that have saved views or a base.
async fn known_articles(transaction: &mut Transaction, site: SiteId, entries: &[Entry]) -> Result<HashSet<String>> {
    let articles: Vec<&str> = touches(entries).filter(|touch| is_doubtful_view(touch)).map(|view| &*view.key).collect();
    if articles.is_empty() {
        return Ok(HashSet::default());
    }
    let known: Vec<String> = sqlx::query_scalar(
        "SELECT key FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket = 0 AND key = ANY($4)
         UNION SELECT article FROM articles WHERE site = $1 AND article = ANY($4) AND base_pv + base_views > 0",
    )
    .bind(site)
    .bind(Series::ARTICLES.id)
    .bind(Step::Lifetime.code())
    .bind(articles)
    .fetch_all(&mut **transaction)
    .await?;
    Ok(known.into_iter().collect())
}
