//! The totals that articles bring from an earlier counter, and the removal of an article.

use indexmap::IndexMap;

use super::aliases::{Aliases, Named};
use crate::engine::names::{MAY_BE_OUTDATED, current_name};
use crate::engine::revision::Stale;
use crate::engine::{Engine, Series, SiteId, Totals};
use crate::error::{Code, Error, Result};
use crate::stores::{Lock, Transaction};
use crate::time::Range;

/// Totals stay exact in JavaScript and Lua below 2^53.
pub const MAX_BASE: u64 = 1_000_000_000_000_000;
/// Articles that are looked at, and at most moved, under one hold of the site's lock.
const CHUNK: i64 = 500;

pub struct Base<'a> {
    pub article: &'a str,
    pub totals: Totals,
}

impl Engine {
    /// Replaces the bases of distinct ids, all or none. Those of several names of one article add up.
    pub async fn set_bases(&self, site: SiteId, bases: &[Base<'_>]) -> Result<()> {
        let names: Vec<&str> = bases.iter().map(|base| base.article).collect();
        let mut revision = self.revise(site).await?;
        let aliases = Aliases::among(&mut revision.transaction, site, &names).await?;
        let mut sums: IndexMap<&str, Totals> = IndexMap::new();
        for base in bases {
            let article = aliases.article_of(base.article);
            let sum = sums.entry(article).or_default();
            *sum = *sum + base.totals;
            if sum.views.max(sum.pv) > MAX_BASE as i64 {
                return Err(base_overflow(article));
            }
        }
        let articles: Vec<&str> = sums.keys().copied().collect();
        sqlx::query(
            "INSERT INTO articles (site, article, base_views, base_pv)
             SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[])
             ON CONFLICT (site, article) DO UPDATE
             SET base_views = excluded.base_views, base_pv = excluded.base_pv, changed_at = DEFAULT",
        )
        .bind(site)
        .bind(&articles)
        .bind(sums.values().map(|sum| sum.views).collect::<Vec<_>>())
        .bind(sums.values().map(|sum| sum.pv).collect::<Vec<_>>())
        .execute(&mut *revision.transaction)
        .await?;
        revision.commit(Stale::Articles(&articles)).await
    }

    /// Removes an article's base, its views and its other names. Given one of those, it frees only that name.
    pub async fn delete_article(&self, site: SiteId, name: &str) -> Result<()> {
        let mut revision = self.revise(site).await?;
        let Named { article, aliases } = Named::read_all(&mut revision.transaction, site, &[name]).await?.remove(0);
        if article == name {
            for name in aliases.iter().chain([&article]) {
                revision.record_purge(Range::ALL, Some(name)).await?;
            }
        }
        sqlx::query(
            "WITH days AS (DELETE FROM tallies WHERE site = $1 AND series = $3 AND key = $2)
             DELETE FROM aliases WHERE site = $1 AND (name = $2 OR article = $2)",
        )
        .bind(site)
        .bind(name)
        .bind(Series::ARTICLES.id)
        .execute(&mut *revision.transaction)
        .await?;
        clear(&mut revision.transaction, site, name).await?;
        revision.commit(Stale::Articles(&[name, &article])).await
    }

    pub(in crate::engine) async fn rename_bases(&self, site: SiteId) -> Result<usize> {
        let (mut after, mut moved) = (String::new(), 0);
        loop {
            let candidates: Vec<String> = sqlx::query_scalar(
            "SELECT article FROM articles WHERE site = $1 AND article > $2 AND article ~ $3 ORDER BY article LIMIT $4",
        )
        .bind(site)
        .bind(&after)
        .bind(MAY_BE_OUTDATED)
        .bind(CHUNK)
        .fetch_all(&self.postgres.pool)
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
                moved += self.move_bases(site, &old_names, &new_names).await?;
            }
        }
    }

    /// Bases add up. Folds do not, as one reader may be in both, so they are made again later.
    async fn move_bases(&self, site: SiteId, old_names: &[String], new_names: &[String]) -> Result<usize> {
        let mut transaction = self.postgres.locked(Lock::Site(site)).await?;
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
}

/// Zeroes an article's row. The row stays, so that a list of changes can tell that the article is gone.
pub(super) async fn clear(transaction: &mut Transaction, site: SiteId, article: &str) -> Result<()> {
    let query = sqlx::query(
        "UPDATE articles SET (base_views, base_pv, folded_before, folded_views, folded_pv, saved_views, saved_pv, changed_at)
                           = (0, 0, 0, 0, 0, 0, 0, DEFAULT)
         WHERE site = $1 AND article = $2",
    );
    query.bind(site).bind(article).execute(&mut **transaction).await?;
    Ok(())
}

pub(super) fn base_overflow(article: &str) -> Error {
    Code::Overflow.because(format!("the bases of {article:?} and its other names add up to more than {MAX_BASE}"))
}
