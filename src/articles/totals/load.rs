//! Loading the running totals that are not cached, from both stores.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::timeout;

use super::history::{History, HistoryRequest, saved_articles};
use crate::articles::ArticlesFeature;
use crate::articles::aliases::ArticleNames;
use crate::articles::cache::{RunningTotal, Totals, have_unsaved_views};
use crate::error::Result;
use crate::fair_semaphore::{Caller, FairSemaphore, Shares, overloaded};
use crate::ledger::{Ledger, SiteId, SiteRef, marks};
use crate::time::Step;

/// Limits the requests that wait for a load. A site's requests share their loads, so each client gets one permit: that
/// way it can delay other clients by only one request's articles.
const WAITS: Shares = Shares {
    all: 4096,
    site_with_key: 64,
    all_without_key: 2048,
    site_without_key: 64,
    client: 1,
    client_waiting: 128,
    site_waiting: 1024,
};
pub const DEADLINE: Duration = Duration::from_secs(10);
/// Shorter than `DEADLINE`, so that a request which has given up does not join a load that is about to fail.
const LOAD_DEADLINE: Duration = Duration::from_secs(9);
const BUSY_WITH: &str = "article totals are being loaded";

pub fn wait_semaphore() -> FairSemaphore {
    FairSemaphore::new(BUSY_WITH, WAITS, DEADLINE)
}

pub async fn with_deadline<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(deadline, work).await.map_err(|_| overloaded(BUSY_WITH))?
}

/// Returns totals in the order asked. Anybody can make up an id, so nothing is cached for an unknown article.
pub async fn load_totals(ledger: &Ledger, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
    ledger.postgres.check()?;
    with_deadline(
        LOAD_DEADLINE,
        ledger.postgres.while_up(async {
            let _permit = ledger.cache_loads.acquire(site.id, Caller::Keyed).await?;
            let existing = existing_articles(ledger, site.id, articles).await?;
            let totals = if existing.is_empty() { Vec::new() } else { load_existing(ledger, site, &existing).await? };
            let totals: HashMap<&str, Totals> = existing.into_iter().zip(totals).collect();
            Ok(articles.iter().map(|article| totals.get(article).copied().unwrap_or_default()).collect())
        }),
    )
    .await
}

/// The articles among these that either store has. Redis is asked first, because a view leaves Redis only once Postgres
/// has it.
async fn existing_articles<'a>(ledger: &Ledger, site: SiteId, articles: &[&'a str]) -> Result<Vec<&'a str>> {
    let (mut existing, mut maybe_saved) = (HashSet::default(), Vec::new());
    for (article, has_views) in articles.iter().zip(have_unsaved_views(ledger.site_redis(site), articles).await?) {
        if has_views {
            existing.insert(*article);
        } else {
            maybe_saved.push(*article);
        }
    }
    if !maybe_saved.is_empty() {
        let saved = saved_articles(&mut *ledger.postgres.pool.acquire().await?, site, &maybe_saved).await?;
        existing.extend(maybe_saved.into_iter().filter(|article| saved.contains(*article)));
    }
    Ok(existing.into_iter().collect())
}

async fn load_existing(ledger: &Ledger, site: SiteRef, names: &[&str]) -> Result<Vec<Totals>> {
    loop {
        let named = ArticleNames::read_all(&mut *ledger.postgres.pool.acquire().await?, site.id, names).await?;
        if let Some(totals) = load_named(ledger, site, names, &named).await? {
            return Ok(named.iter().map(|named| totals[named.article.as_str()]).collect());
        }
    }
}

/// Returns totals by article, or `None` if a merge has changed what the names stand for since `named` was read.
async fn load_named<'a>(
    ledger: &Ledger,
    site: SiteRef,
    names: &[&str],
    named: &'a [ArticleNames],
) -> Result<Option<HashMap<&'a str, Totals>>> {
    let mut seen = HashSet::default();
    let articles: Vec<&ArticleNames> = named.iter().filter(|named| seen.insert(&named.article)).collect();
    let today = Step::Day.floor(ledger.clock.seconds(), site.zone);
    let mut load = ledger.feature::<ArticlesFeature>().running.load(ledger.site_redis(site.id), &articles).await?;
    let may_cache = ledger.may_cache(site.id).await?;
    let mut snapshot = ledger.postgres.snapshot().await?;
    if ArticleNames::read_all(&mut snapshot, site.id, names).await? != named {
        return Ok(None);
    }
    let generations: Vec<_> = load.unsaved.iter().flatten().map(|day| day.generation).chain(load.unsealed).collect();
    let saved = marks::recorded_for_read(&mut snapshot, site.id, generations).await?;

    let mut wanted = Vec::new();
    for (named, unsaved) in articles.iter().zip(load.unsaved.drain(..)) {
        let unsaved = unsaved.into_iter().filter(|unsaved| !saved.covers(unsaved.generation));
        let unsaved = unsaved.map(|unsaved| unsaved.tally).collect();
        wanted.push(HistoryRequest { article: &named.article, unsaved, needed_from: today });
    }
    let (mut to_load, mut loaded) = (articles.iter().copied(), Vec::new());
    let totals = History::read_each(&mut snapshot, site.id, wanted, |history| {
        let total = history.total()?;
        if let Some(named) = to_load.next().filter(|_| total != Totals::default())
            && let Some(day) = history.newest_day(today)?
        {
            loaded.push((named, RunningTotal::new(history.base + history.total_before(today)?, today, &day)));
        }
        Ok(total)
    })
    .await?;
    if may_cache && load.unsealed.is_some_and(|unsealed| !saved.covers(unsealed)) {
        load.cache(loaded);
    }
    Ok(Some(articles.iter().map(|named| named.article.as_str()).zip(totals).collect()))
}
