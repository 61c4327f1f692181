//! Deleting an article, so that not even the views that wait in a spool bring it back.

use super::bases::clear;
use super::sums::commit_changes;
use crate::articles::aliases::ArticleNames;
use crate::error::Result;
use crate::ledger::{Entry, Ledger, SiteId};
use crate::series;
use crate::stores::Transaction;

/// Removes an article's base, its views and its aliases. Given an alias, it removes only that alias.
pub async fn delete_article(ledger: &Ledger, site: SiteId, name: &str) -> Result<()> {
    let mut revision = ledger.revise(site).await?;
    let ArticleNames { article, aliases } =
        ArticleNames::read_all(&mut revision.transaction, site, &[name]).await?.remove(0);
    if article == name {
        let names = [aliases.as_slice(), std::slice::from_ref(&article)].concat();
        let record = sqlx::query("INSERT INTO deleted_articles SELECT $1, $2, unnest($3::text[])");
        record.bind(site).bind(revision.fence).bind(names).execute(&mut *revision.transaction).await?;
    }
    sqlx::query(
        "WITH days AS (DELETE FROM tallies WHERE site = $1 AND series = $3 AND key = $2)
         DELETE FROM aliases WHERE site = $1 AND (name = $2 OR article = $2)",
    )
    .bind(site)
    .bind(name)
    .bind(series::ARTICLES.id)
    .execute(&mut *revision.transaction)
    .await?;
    clear(&mut revision.transaction, site, name).await?;
    commit_changes(revision, &[name, &article]).await
}

/// Removes from the entries each view whose article was deleted after that view.
pub async fn leave_out_deleted(transaction: &mut Transaction, site: SiteId, entries: &mut [Entry]) -> Result<()> {
    let query = sqlx::query_as("SELECT fence, article FROM deleted_articles WHERE site = $1 AND fence >= $2");
    let query = query.bind(site).bind(Entry::earliest_fence(entries));
    let deleted: Vec<(i64, String)> = query.fetch_all(&mut **transaction).await?;
    for entry in entries {
        for (fence, article) in &deleted {
            entry.apply_removal(*fence, |event| event.key_in(series::ARTICLES) == Some(article));
        }
    }
    Ok(())
}
