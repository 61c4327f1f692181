//! Keeps the sums in each article's row in step with its saved days.
//!
//! The columns `folded_*` sum the finished days, so that a total is loaded from few rows. The columns `saved_*` sum all
//! saved days, for SQL, and `changed_at` says when those sums last changed.

use std::collections::BTreeMap;

use sqlx::AssertSqlSafe;

use super::history::{History, HistoryRequest, tallies_sql};
use crate::articles::cache::{Totals, forget_totals};
use crate::error::Result;
use crate::ledger::{Ledger, Revision, SiteId, SiteRef, Tally, tallies};
use crate::series;
use crate::stores::{Lock, Transaction, renewing};
use crate::time::Step;

/// The `changed_at` of a change that has no time yet, and the column's default. A change gets its time only after its
/// commit. With an earlier time, a client that polls with `changed_since` could miss the change.
pub const PENDING: i64 = i64::MAX;
/// How many articles one query updates. `reconcile` releases the site's lock after each chunk.
const CHUNK: usize = 1000;

/// Which of a row's sums make it stale, by differing from the article's lifetime page views.
#[derive(Clone, Copy)]
enum StaleIf {
    SavedDiffers,
    EitherDiffers,
}

struct NewSums {
    finished: Totals,
    saved: Totals,
}

impl NewSums {
    fn of(history: &History, today: i64) -> Result<Self> {
        let finished = history.total_before(today)?;
        Ok(Self { finished, saved: finished + history.total_from(today)? })
    }
}

/// Adds finished days to each article's row, and clears the site's caches in Redis. Returns the number of rows updated.
pub async fn reconcile(ledger: &Ledger, site: SiteRef) -> Result<usize> {
    let folded = update_stale_sums(ledger, site, StaleIf::EitherDiffers).await?;
    ledger.site_redis(site.id).clear_caches().await?;
    Ok(folded)
}

/// Renews the rows whose sums do not match their articles' saved days, for a caller that has changed those days.
pub async fn renew_stale_rows(ledger: &Ledger, site: SiteRef) -> Result<()> {
    update_stale_sums(ledger, site, StaleIf::SavedDiffers).await?;
    let mut transaction = ledger.postgres.locked(Lock::Site(site.id)).await?;
    clear_emptied(&mut transaction, site.id).await?;
    transaction.commit().await?;
    timestamp_changes(ledger, site.id).await
}

/// Works out all sums anew, for a transaction that has removed some days of all articles.
pub async fn rebuild_sums(ledger: &Ledger, transaction: &mut Transaction, site: SiteRef) -> Result<()> {
    sqlx::query("UPDATE articles SET folded_before = 0, folded_views = 0, folded_pv = 0 WHERE site = $1")
        .bind(site.id)
        .execute(&mut **transaction)
        .await?;
    let mut after = String::new();
    while let Some(last) =
        update_next_chunk(ledger, transaction, site, StaleIf::SavedDiffers, &after, PENDING).await?.pop()
    {
        after = last;
    }
    clear_emptied(transaction, site.id).await
}

/// Gives the [`PENDING`] changes, which have been committed by now, the present time.
pub async fn timestamp_changes(ledger: &Ledger, site: SiteId) -> Result<()> {
    let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
    let query = sqlx::query("UPDATE articles SET changed_at = $3 WHERE site = $1 AND changed_at = $2");
    query.bind(site).bind(PENDING).bind(ledger.clock.seconds()).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Does [`timestamp_changes`] for each site that needs it.
pub async fn timestamp_all_changes(ledger: &Ledger) -> Result<()> {
    // The value is a literal, so that the partial index applies.
    let query = AssertSqlSafe(format!("SELECT DISTINCT site FROM articles WHERE changed_at = {PENDING}"));
    for site in sqlx::query_scalar(query).fetch_all(&ledger.postgres.pool).await? {
        timestamp_changes(ledger, site).await?;
    }
    Ok(())
}

/// Updates the rows of distinct articles. Whatever has changed their days calls this before it commits.
pub async fn update_sums(
    ledger: &Ledger,
    transaction: &mut Transaction,
    site: SiteRef,
    articles: &[&str],
    changed_at: i64,
) -> Result<()> {
    let today = Step::Day.floor(ledger.clock.seconds(), site.zone);
    for articles in articles.chunks(CHUNK) {
        let wanted = articles.iter().map(|article| HistoryRequest { article, unsaved: Vec::new(), needed_from: today });
        let sums = History::read_each(transaction, site.id, wanted.collect(), |history| NewSums::of(&history, today));
        let sums = sums.await?;
        write_sums(transaction, site.id, articles, &sums, today, changed_at).await?;
    }
    Ok(())
}

/// Updates articles' rows for daily tallies that the transaction is about to add, so that those need not be read back.
pub async fn add_to_sums(ledger: &Ledger, transaction: &mut Transaction, site: SiteRef, days: &[Tally]) -> Result<()> {
    let now = ledger.clock.seconds();
    let today = Step::Day.floor(now, site.zone);
    let mut by_article: BTreeMap<&str, Vec<Tally>> = BTreeMap::new();
    for day in days {
        by_article.entry(&day.key).or_default().push(day.clone());
    }
    let all: Vec<&str> = by_article.keys().copied().collect();
    let are_new = tallies::find_new(transaction, site.id, series::ARTICLES.at(Step::Lifetime), 0, &all).await?;
    let (mut articles, mut sums, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    for ((article, unsaved), is_new) in by_article.into_iter().zip(are_new) {
        if is_new {
            articles.push(article);
            sums.push(NewSums::of(&History::of_unsaved(unsaved), today)?);
        } else {
            wanted.push(HistoryRequest { article, unsaved, needed_from: today });
        }
    }
    articles.extend(wanted.iter().map(|wanted| wanted.article));
    sums.extend(History::read_each(transaction, site.id, wanted, |history| NewSums::of(&history, today)).await?);
    write_sums(transaction, site.id, &articles, &sums, today, now).await
}

async fn write_sums(
    transaction: &mut Transaction,
    site: SiteId,
    articles: &[&str],
    sums: &[NewSums],
    today: i64,
    changed_at: i64,
) -> Result<()> {
    let column = |pick: fn(&NewSums) -> i64| sums.iter().map(pick).collect::<Vec<_>>();
    sqlx::query(
        "INSERT INTO articles AS a (site, folded_before, changed_at, article, folded_views, folded_pv,
                                    saved_views, saved_pv)
         SELECT $1, $2, $3, unnest($4::text[]), unnest($5::bigint[]), unnest($6::bigint[]), unnest($7::bigint[]),
                unnest($8::bigint[])
         ON CONFLICT (site, article) DO UPDATE SET
             folded_before = $2, folded_views = excluded.folded_views, folded_pv = excluded.folded_pv,
             saved_views = excluded.saved_views, saved_pv = excluded.saved_pv,
             changed_at = CASE WHEN (a.saved_views, a.saved_pv) = (excluded.saved_views, excluded.saved_pv)
                               THEN a.changed_at ELSE $3 END",
    )
    .bind(site)
    .bind(today)
    .bind(changed_at)
    .bind(articles)
    .bind(column(|sums| sums.finished.views))
    .bind(column(|sums| sums.finished.pv))
    .bind(column(|sums| sums.saved.views))
    .bind(column(|sums| sums.saved.pv))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

async fn update_stale_sums(ledger: &Ledger, site: SiteRef, stale_if: StaleIf) -> Result<usize> {
    let (mut after, mut folded) = (String::new(), 0);
    loop {
        let mut transaction = ledger.postgres.locked(Lock::Site(site.id)).await?;
        let mut articles =
            update_next_chunk(ledger, &mut transaction, site, stale_if, &after, ledger.clock.seconds()).await?;
        transaction.commit().await?;
        folded += articles.len();
        let Some(last) = articles.pop() else { return Ok(folded) };
        after = last;
    }
}

/// Updates the next articles whose sums are stale, and returns them in order.
async fn update_next_chunk(
    ledger: &Ledger,
    transaction: &mut Transaction,
    site: SiteRef,
    stale_if: StaleIf,
    after: &str,
    changed_at: i64,
) -> Result<Vec<String>> {
    let is_up_to_date = match stale_if {
        StaleIf::SavedDiffers => "saved_pv = count",
        StaleIf::EitherDiffers => "saved_pv = count AND folded_pv = count",
    };
    let query = format!(
        "SELECT key FROM {} AND bucket = 0 AND key > $2
         AND (SELECT {is_up_to_date} FROM articles WHERE site = $1 AND article = key) IS NOT TRUE
         ORDER BY key LIMIT {CHUNK}",
        tallies_sql(Step::Lifetime)
    );
    let articles: Vec<String> =
        sqlx::query_scalar(AssertSqlSafe(query)).bind(site.id).bind(after).fetch_all(&mut **transaction).await?;
    let names: Vec<&str> = articles.iter().map(String::as_str).collect();
    update_sums(ledger, transaction, site, &names, changed_at).await?;
    Ok(articles)
}

/// Zeroes the sums of the articles that have no day left.
async fn clear_emptied(transaction: &mut Transaction, site: SiteId) -> Result<()> {
    let query = format!(
        "UPDATE articles SET (folded_before, folded_views, folded_pv, saved_views, saved_pv, changed_at)
                           = (0, 0, 0, 0, 0, DEFAULT)
         WHERE site = $1 AND saved_pv > 0 AND (SELECT count FROM {} AND bucket = 0 AND key = article) IS NULL",
        tallies_sql(Step::Lifetime)
    );
    sqlx::query(AssertSqlSafe(query)).bind(site).execute(&mut **transaction).await?;
    Ok(())
}

/// Commits a revision that has changed these articles, after dropping their cached totals.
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
    // If this fails, the articles are listed as changed until the next start or revision.
    let _ = timestamp_changes(ledger, site).await;
    Ok(())
}
