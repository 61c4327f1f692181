//! Keeping each article's row in step with its saved days.
//!
//! The row has the sums of the finished days, so that a total is loaded from few rows. It also has the
//! sums of all days, for SQL, and when those last changed.

use sqlx::AssertSqlSafe;

use super::history::{History, Wanted, rows_of};
use crate::articles::cache::{Totals, forget_totals};
use crate::error::Result;
use crate::ledger::{Ledger, Revision, SiteId, SiteRef};
use crate::stores::{Lock, Transaction, renewing};
use crate::time::Step;

/// The time of a change that has not been committed, and the column's default. A time that was taken before
/// the commit could be earlier than that of a list which did not yet show the change.
pub const PENDING: i64 = i64::MAX;
/// Articles in one query, and for `reconcile` under one hold of the site's lock.
const CHUNK: usize = 500;

/// Which of a row's sums must have all of the article's page views.
#[derive(Clone, Copy)]
enum Sums {
    Saved,
    SavedAndFolded,
}

struct Fold {
    finished: Totals,
    saved: Totals,
}

/// Folds finished days into each article's row, and frees the running totals. Gives the number of
/// articles folded.
pub async fn reconcile(ledger: &Ledger, site: SiteRef) -> Result<usize> {
    let folded = fold_in_turns(ledger, site, Sums::SavedAndFolded).await?;
    ledger.site_redis(site.id).clear_caches().await?;
    Ok(folded)
}

/// Renews the rows whose sums do not match their articles' saved days, for a caller that has changed those days.
pub async fn renew_stale_rows(ledger: &Ledger, site: SiteRef) -> Result<()> {
    fold_in_turns(ledger, site, Sums::Saved).await?;
    let mut transaction = ledger.postgres.locked(Lock::Site(site.id)).await?;
    clear_emptied(&mut transaction, site.id).await?;
    transaction.commit().await?;
    date_changes(ledger, site.id).await
}

/// For a transaction that has removed some days of all articles.
pub async fn fold_afresh(ledger: &Ledger, transaction: &mut Transaction, site: SiteRef) -> Result<()> {
    sqlx::query("UPDATE articles SET folded_before = 0, folded_views = 0, folded_pv = 0 WHERE site = $1")
        .bind(site.id)
        .execute(&mut **transaction)
        .await?;
    let mut after = String::new();
    while let Some(last) = fold_next(ledger, transaction, site, Sums::Saved, &after, PENDING).await?.pop() {
        after = last;
    }
    clear_emptied(transaction, site.id).await
}

/// Gives the [`PENDING`] changes, which have been committed by now, the present time.
pub async fn date_changes(ledger: &Ledger, site: SiteId) -> Result<()> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let query = sqlx::query("UPDATE articles SET changed_at = $3 WHERE site = $1 AND changed_at = $2");
    query.bind(site).bind(PENDING).bind(ledger.clock.seconds()).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Renews the rows of distinct articles. Whatever changes their days calls this before it commits.
pub async fn fold_articles(
    ledger: &Ledger,
    transaction: &mut Transaction,
    site: SiteRef,
    articles: &[&str],
    changed_at: i64,
) -> Result<()> {
    let today = Step::Day.floor(ledger.clock.seconds(), site.zone);
    for articles in articles.chunks(CHUNK) {
        let wanted = articles.iter().map(|article| Wanted { article, unsaved: Vec::new(), needed_from: today });
        let folds = History::read_each(transaction, site.id, wanted.collect(), |history| {
            let finished = history.total_before(today)?;
            Ok(Fold { finished, saved: finished + history.total_from(today)? })
        })
        .await?;
        let column = |pick: fn(&Fold) -> i64| folds.iter().map(pick).collect::<Vec<_>>();
        sqlx::query(
            "INSERT INTO articles AS a (site, folded_before, changed_at, article, folded_views, folded_pv,
                                        saved_views, saved_pv)
             SELECT $1, $2, $3, * FROM unnest($4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[])
             ON CONFLICT (site, article) DO UPDATE SET
                 folded_before = $2, folded_views = excluded.folded_views, folded_pv = excluded.folded_pv,
                 saved_views = excluded.saved_views, saved_pv = excluded.saved_pv,
                 changed_at = CASE WHEN (a.saved_views, a.saved_pv) = (excluded.saved_views, excluded.saved_pv)
                                   THEN a.changed_at ELSE $3 END",
        )
        .bind(site.id)
        .bind(today)
        .bind(changed_at)
        .bind(articles)
        .bind(column(|fold| fold.finished.views))
        .bind(column(|fold| fold.finished.pv))
        .bind(column(|fold| fold.saved.views))
        .bind(column(|fold| fold.saved.pv))
        .execute(&mut **transaction)
        .await?;
    }
    Ok(())
}

async fn fold_in_turns(ledger: &Ledger, site: SiteRef, sums: Sums) -> Result<usize> {
    let (mut after, mut folded) = (String::new(), 0);
    loop {
        let mut transaction = ledger.postgres.locked(Lock::Site(site.id)).await?;
        let mut articles = fold_next(ledger, &mut transaction, site, sums, &after, ledger.clock.seconds()).await?;
        transaction.commit().await?;
        folded += articles.len();
        let Some(last) = articles.pop() else { return Ok(folded) };
        after = last;
    }
}

/// Folds the next articles whose sums are behind, and gives them in order.
async fn fold_next(
    ledger: &Ledger,
    transaction: &mut Transaction,
    site: SiteRef,
    sums: Sums,
    after: &str,
    changed_at: i64,
) -> Result<Vec<String>> {
    let is_up_to_date = match sums {
        Sums::Saved => "saved_pv = count",
        Sums::SavedAndFolded => "saved_pv = count AND folded_pv = count",
    };
    let query = format!(
        "SELECT key FROM {} AND bucket = 0 AND key > $2
         AND (SELECT {is_up_to_date} FROM articles WHERE site = $1 AND article = key) IS NOT TRUE
         ORDER BY key LIMIT {CHUNK}",
        rows_of(Step::Lifetime)
    );
    let articles: Vec<String> =
        sqlx::query_scalar(AssertSqlSafe(query)).bind(site.id).bind(after).fetch_all(&mut **transaction).await?;
    let names: Vec<&str> = articles.iter().map(String::as_str).collect();
    fold_articles(ledger, transaction, site, &names, changed_at).await?;
    Ok(articles)
}

/// Zeroes the sums of the articles that have no day left.
async fn clear_emptied(transaction: &mut Transaction, site: SiteId) -> Result<()> {
    let query = format!(
        "UPDATE articles SET (folded_before, folded_views, folded_pv, saved_views, saved_pv, changed_at)
                           = (0, 0, 0, 0, 0, DEFAULT)
         WHERE site = $1 AND saved_pv > 0 AND (SELECT count FROM {} AND bucket = 0 AND key = article) IS NULL",
        rows_of(Step::Lifetime)
    );
    sqlx::query(AssertSqlSafe(query)).bind(site).execute(&mut **transaction).await?;
    Ok(())
}

/// Commits a revision that has changed these articles.
pub async fn commit_changes(mut revision: Revision<'_>, articles: &[&str]) -> Result<()> {
    let (ledger, site) = (revision.ledger, revision.site);
    let forget = async {
        for articles in articles.chunks(CHUNK) {
            forget_totals(ledger.site_redis(site), articles).await?;
        }
        Ok(())
    };
    renewing(&mut revision.transaction, forget).await?;
    revision.commit().await?;
    // If this fails, the articles are listed as changed until the next `reconcile`.
    let _ = date_changes(ledger, site).await;
    Ok(())
}
