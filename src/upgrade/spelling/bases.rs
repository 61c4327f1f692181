//! Moves the bases of articles from older spellings to today's names.

use super::{MAY_BE_OUTDATED, current_name};
use crate::catalog::sites::MAX_BASE;
use crate::error::Result;
use crate::ledger::{Ledger, SiteId};
use crate::series;
use crate::stores::Lock;

/// Articles that are looked at, and at most moved, under one hold of the site's lock.
const CHUNK: i64 = 500;

pub async fn rename_bases(ledger: &Ledger, site: SiteId) -> Result<usize> {
    let (mut after, mut moved) = (String::new(), 0);
    loop {
        let candidates: Vec<String> = sqlx::query_scalar(
            "SELECT article FROM articles WHERE site = $1 AND article > $2 AND article ~ $3 ORDER BY article LIMIT $4",
        )
        .bind(site)
        .bind(&after)
        .bind(MAY_BE_OUTDATED)
        .bind(CHUNK)
        .fetch_all(&ledger.postgres.pool)
        .await?;
        let Some(last) = candidates.last() else { return Ok(moved) };
        after = last.clone();

        let (mut old_names, mut new_names) = (Vec::new(), Vec::new());
        for article in candidates {
            if let Some(new) = current_name(series::ARTICLES, &article) {
                old_names.push(article);
                new_names.push(new);
            }
        }
        if !old_names.is_empty() {
            moved += move_bases(ledger, site, &old_names, &new_names).await?;
        }
    }
}

/// Bases add up. Folds do not, as one reader may be in both, so they are made again later.
async fn move_bases(ledger: &Ledger, site: SiteId, old_names: &[String], new_names: &[String]) -> Result<usize> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let moved: i64 = sqlx::query_scalar(
        "WITH removed AS (
         DELETE FROM articles WHERE site = $1 AND article = ANY($2) RETURNING article, base_views, base_pv
     ), added AS (
         INSERT INTO articles AS a (site, article, base_views, base_pv)
         SELECT $1, new_name, least(sum(base_views), $4), least(sum(base_pv), $4)
         FROM removed JOIN unnest($2::text[], $3::text[]) names (old_name, new_name) ON article = old_name
         GROUP BY new_name
         ON CONFLICT (site, article) DO UPDATE SET
             base_views = least(a.base_views + excluded.base_views, $4),
             base_pv = least(a.base_pv + excluded.base_pv, $4),
             folded_before = 0, folded_views = 0, folded_pv = 0, changed_at = DEFAULT
     )
     SELECT count(*) FROM removed",
    )
    .bind(site)
    .bind(old_names)
    .bind(new_names)
    .bind(MAX_BASE as i64)
    .fetch_one(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(moved as usize)
}
