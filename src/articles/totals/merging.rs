//! Merges two articles into one, as when a post is renamed.

use super::bases::{base_overflow, clear, own_part};
use super::history::saved_articles;
use super::sums::{PENDING, commit_changes, update_sums};
use crate::articles::aliases::{Aliases, ArticleNames};
use crate::catalog::sites::MAX_BASE;
use crate::error::{Code, Result};
use crate::ledger::{Ledger, NewKeys, SiteId, SiteRef, move_rows, tallies};
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// Limited because every load of an article's total looks for unsaved views under each alias.
const MAX_ALIASES: usize = 1000;

/// Moves the base and the days of `from`, and makes it an alias. Returns the article that now has
/// both. It is safe to repeat.
pub async fn merge_articles(ledger: &Ledger, site: SiteRef, from: &str, into: &str) -> Result<String> {
    let mut revision = ledger.revise(site.id).await?;
    let transaction = &mut revision.transaction;
    // An alias counts as saved, so a repeated merge passes this check.
    if saved_articles(transaction, site.id, &[from]).await?.is_empty() {
        return Err(Code::NotFound.because(format!("`from` is {from:?}, which has no views and no base")));
    }
    let article = add_alias(transaction, site.id, from, into).await?;
    let names = NewKeys::from_iter([(from, article.clone())]);
    for step in [Step::Day].iter().chain(series::ARTICLES.rollups()) {
        let series = series::ARTICLES.at(*step);
        let buckets = tallies::buckets(transaction, site.id, series, Range::ALL).await?;
        move_rows(transaction, site.id, series, &buckets, &names).await?;
    }
    move_base(transaction, site.id, from, &article).await?;
    update_sums(ledger, transaction, site, &[&article], PENDING).await?;
    commit_changes(revision, &[from, &article]).await?;
    Ok(article)
}

/// Makes `from` and its aliases into aliases of `into`, and returns the article that they now lead to.
async fn add_alias(transaction: &mut Transaction, site: SiteId, from: &str, into: &str) -> Result<String> {
    let known = Aliases::among(transaction, site, &[from, into]).await?;
    // If `into` is an alias of `from`, the post is getting its old name back, and `into` becomes the article.
    let article = known.owner_of(into).filter(|owner| *owner != from).unwrap_or(into);
    if let Some(owner) = known.owner_of(from).filter(|owner| *owner != article) {
        return Err(Code::Conflict.because(format!(
            "`from` is already another name of {owner:?}: merge that article, or delete this name first"
        )));
    }
    let part = own_part(transaction, site, from).await?;
    sqlx::query(
        "WITH freed AS (DELETE FROM aliases WHERE site = $1 AND name = $3),
              passed_on AS (UPDATE aliases SET article = $3 WHERE site = $1 AND article = $2 AND name <> $3)
         INSERT INTO aliases AS a (site, name, article, base_views, base_pv) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (site, name) DO UPDATE SET base_views = a.base_views + $4, base_pv = a.base_pv + $5",
    )
    .bind(site)
    .bind(from)
    .bind(article)
    .bind(part.map(|part| part.views))
    .bind(part.map(|part| part.pv))
    .execute(&mut **transaction)
    .await?;
    let named = ArticleNames::read_all(transaction, site, &[article]).await?.remove(0);
    if named.aliases.len() > MAX_ALIASES {
        return Err(Code::Conflict.because(format!("an article has at most {MAX_ALIASES} other names")));
    }
    Ok(named.article)
}

async fn move_base(transaction: &mut Transaction, site: SiteId, from: &str, into: &str) -> Result<()> {
    let largest_base: Option<i64> = sqlx::query_scalar(
        "INSERT INTO articles AS a (site, article, base_views, base_pv)
         SELECT site, $3, base_views, base_pv FROM articles WHERE site = $1 AND article = $2
         ON CONFLICT (site, article) DO UPDATE SET changed_at = DEFAULT,
             base_views = a.base_views + excluded.base_views, base_pv = a.base_pv + excluded.base_pv
         RETURNING greatest(base_views, base_pv)",
    )
    .bind(site)
    .bind(from)
    .bind(into)
    .fetch_optional(&mut **transaction)
    .await?;
    if largest_base > Some(MAX_BASE as i64) {
        return Err(base_overflow(into));
    }
    clear(transaction, site, from).await
}
