//! Moves what an earlier release stored under other spellings to today's names.

use crate::catalog::sites::{MAX_BASE, Site};
use crate::engine::{Renaming, Series};
use crate::error::Result;
use crate::server::Core;
use crate::spelling::{MAY_BE_OUTDATED, NAMED_DIMENSIONS, current_name};
use crate::stores::Lock;

/// Articles that are looked at, and at most moved, under one hold of the site's lock.
const CHUNK: i64 = 500;

/// Gives the number of rows renamed. It is safe to repeat, to overlap and to stop at any point.
pub async fn update_stored_names(core: &Core, site: &Site) -> Result<usize> {
    core.engine.save(site.id).await?;
    let rename = async |series: &[Series]| {
        core.engine.rename(site.id, &Renaming { series, candidates: MAY_BE_OUTDATED, new_name: current_name }).await
    };
    // Articles go first, as their totals are on show while a long list of pages is still being moved.
    let articles = rename(&[Series::ARTICLES]).await? + rename_articles(core, site).await?;
    // Even when nothing was renamed, since the last run may have been killed just before this step.
    core.engine.live(site.id).forget_all_totals().await?;
    let rows = articles + rename(&NAMED_DIMENSIONS).await?;
    if rows > 0 {
        tracing::info!(site = site.name, rows, "moved figures from older spellings to today's names");
    }
    Ok(rows)
}

async fn rename_articles(core: &Core, site: &Site) -> Result<usize> {
    let (mut after, mut moved) = (String::new(), 0);
    loop {
        let candidates: Vec<String> = sqlx::query_scalar(
            "SELECT article FROM articles WHERE site = $1 AND article > $2 AND article ~ $3 ORDER BY article LIMIT $4",
        )
        .bind(site.id)
        .bind(&after)
        .bind(MAY_BE_OUTDATED)
        .bind(CHUNK)
        .fetch_all(&core.engine.postgres.pool)
        .await?;
        let Some(last) = candidates.last() else { return Ok(moved) };
        after = last.clone();

        let (mut old_names, mut new_names) = (Vec::new(), Vec::new());
        for article in candidates {
            if let Some(new) = current_name(Series::ARTICLES, &article) {
                old_names.push(article);
                new_names.push(new);
            }
        }
        if !old_names.is_empty() {
            moved += move_bases(core, site, &old_names, &new_names).await?;
        }
    }
}

/// Bases add up. Folds do not, as one reader may be in both, so they are left for `reconcile` to make again.
async fn move_bases(core: &Core, site: &Site, old_names: &[String], new_names: &[String]) -> Result<usize> {
    let mut transaction = core.engine.postgres.locked(Lock::Site(site.id)).await?;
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
                 folded_before = 0, folded_views = 0, folded_pv = 0
         )
         SELECT count(*) FROM removed",
    )
    .bind(site.id)
    .bind(old_names)
    .bind(new_names)
    .bind(MAX_BASE as i64)
    .fetch_one(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(moved as usize)
}
