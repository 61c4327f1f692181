//! Batches reads of totals: the requests that wait for one site share one round trip to the stores.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::load::load_totals;
use crate::articles::ArticlesFeature;
use crate::articles::cache::Totals;
use crate::error::Result;
use crate::ledger::{Ledger, SHORT_CATCH_UP_TIMEOUT, SiteId, SiteRef, catching_up, gather, queue_is_full};

const MAX_WAITING_LOOKUPS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// The running totals that this replica has, brought up to date from Redis.
    Cache,
    /// Both stores, which have every total.
    Stores,
}

/// The waiting lookups, by site and source. A queue exists for as long as a task serves it.
#[derive(Default)]
pub(super) struct Lookups(Mutex<HashMap<(SiteId, Source), VecDeque<Lookup>>>);

struct Lookup {
    site: SiteRef,
    articles: Vec<String>,
    reply: oneshot::Sender<Result<Vec<Option<Totals>>>>,
}

impl Source {
    fn articles_at_once(self) -> usize {
        match self {
            Self::Cache => 1000,
            Self::Stores => 100,
        }
    }
}

pub(super) async fn look_up(
    ledger: &Arc<Ledger>,
    site: SiteRef,
    source: Source,
    articles: &[&str],
) -> Result<Vec<Option<Totals>>> {
    let (reply, totals) = oneshot::channel();
    let articles = articles.iter().map(|article| article.to_string()).collect();
    let was_served = {
        let mut queues = lookups(ledger).0.lock();
        let was_served = queues.contains_key(&(site.id, source));
        let queue = queues.entry((site.id, source)).or_default();
        if queue.len() >= MAX_WAITING_LOOKUPS {
            return Err(queue_is_full());
        }
        queue.push_back(Lookup { site, articles, reply });
        was_served
    };
    if !was_served {
        ledger.tasks.spawn(serve_lookups(ledger.clone(), site.id, source));
    }
    totals.await.map_err(|_| queue_is_full())?
}

fn lookups(ledger: &Ledger) -> &Lookups {
    &ledger.feature::<ArticlesFeature>().totals.lookups
}

async fn serve_lookups(ledger: Arc<Ledger>, id: SiteId, source: Source) {
    loop {
        // Lets the requests that are already running join this batch.
        tokio::task::yield_now().await;
        let mut group = {
            let mut queues = lookups(&ledger).0.lock();
            match queues.get_mut(&(id, source)).filter(|queue| !queue.is_empty()) {
                Some(queue) => gather(queue, |lookup| lookup.articles.len(), source.articles_at_once()),
                None => return drop(queues.remove(&(id, source))),
            }
        };
        group.retain(|lookup| !lookup.reply.is_closed());
        let Some(site) = group.last().map(|newest| newest.site) else { continue };
        if AssertUnwindSafe(answer_lookups(&ledger, site, source, group)).catch_unwind().await.is_err() {
            tracing::error!(site = ledger.names.of(id), "a lookup of totals has panicked");
        }
    }
}

/// Waits until the site has no backlog, and fails if its lineage ends during the load.
async fn load_caught_up(ledger: &Ledger, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
    ledger.postgres.check()?;
    let lineage = ledger.postgres.while_up(ledger.wait_until_caught_up(site.id, SHORT_CATCH_UP_TIMEOUT)).await?.lineage;
    let totals = load_totals(ledger, site, articles).await?;
    if ledger.is_open_on(site.id, lineage).await? { Ok(totals) } else { Err(catching_up()) }
}

async fn answer_lookups(ledger: &Ledger, site: SiteRef, source: Source, group: Vec<Lookup>) {
    ledger.sync_on_first_use(site.id).await;
    let articles: Vec<&str> = group.iter().flat_map(|lookup| &lookup.articles).map(String::as_str).collect();
    let totals = match source {
        Source::Cache => {
            ledger.feature::<ArticlesFeature>().running.current(ledger.site_redis(site.id), &articles).await
        }
        // Boxed, or the task of every cache lookup would be as large as a load from the stores.
        Source::Stores => {
            load_caught_up(ledger, site, &articles).boxed().await.map(|all| all.into_iter().map(Some).collect())
        }
    };
    match totals {
        Ok(totals) => {
            let mut totals = totals.into_iter();
            for Lookup { articles, reply, .. } in group {
                let _ = reply.send(Ok(totals.by_ref().take(articles.len()).collect()));
            }
        }
        // Lookups that queued meanwhile have waited as long, and must not each wait again.
        Err(error) => {
            let queued = lookups(ledger).0.lock().get_mut(&(site.id, source)).map(std::mem::take);
            for lookup in group.into_iter().chain(queued.into_iter().flatten()) {
                let _ = lookup.reply.send(Err(error.clone()));
            }
        }
    }
}
