//! Reading running totals from Redis. All that wait in a site's lane share one call.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::lane::{Lane, gather, overloaded};
use super::{Engine, SiteId, Totals};
use crate::error::Result;

const LOOKUPS_WAITING: usize = 10_000;
const ARTICLES_PER_CALL: usize = 1000;

#[derive(Default)]
pub(super) struct Lookups {
    waiting: VecDeque<Lookup>,
    is_served: bool,
}

struct Lookup {
    articles: Vec<String>,
    reply: oneshot::Sender<Result<Vec<Option<Totals>>>>,
}

impl Engine {
    /// The running totals that Redis has.
    pub(super) async fn cached_totals(
        self: &Arc<Self>,
        site: SiteId,
        articles: Vec<String>,
    ) -> Result<Vec<Option<Totals>>> {
        let (reply, totals) = oneshot::channel();
        let lane = self.lane(site);
        let was_served = {
            let mut lookups = lane.lookups.lock();
            if lookups.waiting.len() >= LOOKUPS_WAITING {
                return Err(overloaded());
            }
            lookups.waiting.push_back(Lookup { articles, reply });
            std::mem::replace(&mut lookups.is_served, true)
        };
        if !was_served {
            self.lane_tasks.spawn(self.clone().serve_lookups(site, lane));
        }
        totals.await.map_err(|_| overloaded())?
    }

    async fn serve_lookups(self: Arc<Self>, site: SiteId, lane: Arc<Lane>) {
        loop {
            // Lets the requests that are already running join this call.
            tokio::task::yield_now().await;
            let group = {
                let mut lookups = lane.lookups.lock();
                if lookups.waiting.is_empty() {
                    *lookups = Lookups::default();
                    return;
                }
                gather(&mut lookups.waiting, |lookup| lookup.articles.len(), ARTICLES_PER_CALL)
            };
            if AssertUnwindSafe(self.answer_lookups(site, &lane, group)).catch_unwind().await.is_err() {
                tracing::error!(site = self.names.of(site), "a lookup of running totals has panicked");
            }
        }
    }

    async fn answer_lookups(&self, site: SiteId, lane: &Lane, group: Vec<Lookup>) {
        let articles: Vec<&str> = group.iter().flat_map(|lookup| &lookup.articles).map(String::as_str).collect();
        match self.live(site).totals(&articles).await {
            Ok(totals) => {
                let mut totals = totals.into_iter();
                for Lookup { articles, reply } in group {
                    let _ = reply.send(Ok(totals.by_ref().take(articles.len()).collect()));
                }
            }
            // Those that queued meanwhile have waited as long, and must not each wait again.
            Err(error) => {
                let queued = std::mem::take(&mut lane.lookups.lock().waiting);
                for lookup in group.into_iter().chain(queued) {
                    let _ = lookup.reply.send(Err(error.clone()));
                }
            }
        }
    }
}
