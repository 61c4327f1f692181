//! Asking for articles' totals. All requests that wait in a site's lane share one look at the stores.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::caught_up::{PATIENCE_OF_A_PAGE, changed};
use super::lane::{WriteQueue, gather, overloaded};
use super::{Ledger, SiteRef, Totals};
use crate::error::Result;

const LOOKUPS_WAITING: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The running totals that Redis has.
    Cache,
    /// Both stores, which have every total.
    Stores,
}

#[derive(Default)]
pub(super) struct Lookups {
    in_cache: Mutex<Queue>,
    in_stores: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Lookup>,
    is_served: bool,
}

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

impl Lookups {
    fn queue(&self, source: Source) -> MutexGuard<'_, Queue> {
        match source {
            Source::Cache => self.in_cache.lock(),
            Source::Stores => self.in_stores.lock(),
        }
    }
}

impl Ledger {
    pub(super) async fn look_up(
        self: &Arc<Self>,
        site: SiteRef,
        source: Source,
        articles: &[&str],
    ) -> Result<Vec<Option<Totals>>> {
        let (reply, totals) = oneshot::channel();
        let articles = articles.iter().map(|article| article.to_string()).collect();
        let lane = self.queue(site.id);
        let was_served = {
            let mut queue = lane.lookups.queue(source);
            if queue.waiting.len() >= LOOKUPS_WAITING {
                return Err(overloaded());
            }
            queue.waiting.push_back(Lookup { site, articles, reply });
            std::mem::replace(&mut queue.is_served, true)
        };
        if !was_served {
            self.tasks.spawn(self.clone().serve_lookups(lane, source));
        }
        totals.await.map_err(|_| overloaded())?
    }

    async fn serve_lookups(self: Arc<Self>, lane: Arc<WriteQueue>, source: Source) {
        loop {
            // Lets the requests that are already running join this look.
            tokio::task::yield_now().await;
            let mut group = {
                let mut queue = lane.lookups.queue(source);
                if queue.waiting.is_empty() {
                    *queue = Queue::default();
                    return;
                }
                gather(&mut queue.waiting, |lookup| lookup.articles.len(), source.articles_at_once())
            };
            group.retain(|lookup| !lookup.reply.is_closed());
            let Some(site) = group.last().map(|newest| newest.site) else { continue };
            if AssertUnwindSafe(self.answer_lookups(site, &lane, source, group)).catch_unwind().await.is_err() {
                tracing::error!(site = self.names.of(site.id), "a lookup of totals has panicked");
            }
        }
    }

    async fn load_caught_up(&self, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        self.postgres.check()?;
        let lineage = self.postgres.while_up(self.caught_up(site.id, PATIENCE_OF_A_PAGE)).await?.lineage;
        let totals = self.load(site, articles).await?;
        if self.is_still(site.id, lineage).await? { Ok(totals) } else { Err(changed()) }
    }

    async fn answer_lookups(&self, site: SiteRef, lane: &WriteQueue, source: Source, group: Vec<Lookup>) {
        let articles: Vec<&str> = group.iter().flat_map(|lookup| &lookup.articles).map(String::as_str).collect();
        let totals = match source {
            Source::Cache => self.site_redis(site.id).totals(&articles).await,
            // Boxed, or the task of every look at the cache would be as large as this.
            Source::Stores => {
                self.load_caught_up(site, &articles).boxed().await.map(|all| all.into_iter().map(Some).collect())
            }
        };
        match totals {
            Ok(totals) => {
                let mut totals = totals.into_iter();
                for Lookup { articles, reply, .. } in group {
                    let _ = reply.send(Ok(totals.by_ref().take(articles.len()).collect()));
                }
            }
            // Those that queued meanwhile have waited as long, and must not each wait again.
            Err(error) => {
                let queued = std::mem::take(&mut lane.lookups.queue(source).waiting);
                for lookup in group.into_iter().chain(queued) {
                    let _ = lookup.reply.send(Err(error.clone()));
                }
            }
        }
    }
}
