//! Keeps merged articles merged when their names change.

use super::{MAY_BE_OUTDATED, current_name};
use crate::articles::totals::merge_articles;
use crate::error::{Code, Result};
use crate::ledger::{Ledger, SiteRef};
use crate::series;
use crate::time::Step;

/// Has each alias lead to its article's current name, and makes the alias's own current name an alias too.
pub async fn respell(ledger: &Ledger, site: SiteRef) -> Result<()> {
    let pool = &ledger.postgres.pool;
    let articles = sqlx::query_scalar("SELECT DISTINCT article FROM aliases WHERE site = $1 AND article ~ $2");
    let articles: Vec<String> = articles.bind(site.id).bind(MAY_BE_OUTDATED).fetch_all(pool).await?;
    for article in articles {
        if let Some(current) = current_name(series::ARTICLES, &article) {
            merge_if_allowed(ledger, site, &article, &current).await?;
        }
    }
    let aliases = sqlx::query_scalar("SELECT name FROM aliases WHERE site = $1 AND name ~ $2");
    let aliases: Vec<String> = aliases.bind(site.id).bind(MAY_BE_OUTDATED).fetch_all(pool).await?;
    for alias in aliases {
        let Some(current) = current_name(series::ARTICLES, &alias) else { continue };
        // No article may also be an alias.
        let add = sqlx::query(
            "INSERT INTO aliases SELECT site, $3, article, 0, 0 FROM aliases WHERE site = $1 AND name = $2
             AND NOT EXISTS (SELECT FROM aliases WHERE site = $1 AND article = $3) ON CONFLICT DO NOTHING",
        );
        add.bind(site.id).bind(alias).bind(current).execute(pool).await?;
    }
    Ok(())
}

/// Merges what is stored under an alias: by release 0.1.0, which knew no aliases, or by a change of spelling.
pub async fn merge_again(ledger: &Ledger, site: SiteRef) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT name, article FROM aliases, LATERAL (
             SELECT FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket = 0 AND key = name
             UNION ALL SELECT FROM articles WHERE site = $1 AND article = name AND base_pv + base_views > 0
             LIMIT 1
         ) stored WHERE site = $1",
    );
    let query = query.bind(site.id).bind(series::ARTICLES.id).bind(Step::Lifetime.code());
    let merges: Vec<(String, String)> = query.fetch_all(&ledger.postgres.pool).await?;
    for (alias, article) in merges {
        merge_if_allowed(ledger, site, &alias, &article).await?;
    }
    Ok(())
}

/// A merge past a limit leaves both articles whole, which must not stop the upgrade.
async fn merge_if_allowed(ledger: &Ledger, site: SiteRef, from: &str, into: &str) -> Result<()> {
    match merge_articles(ledger, site, from, into).await {
        Err(error) if matches!(error.code, Code::Conflict | Code::Overflow) => {
            tracing::warn!(site = site.id, from, into, %error, "two spellings of an article stay apart");
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}
