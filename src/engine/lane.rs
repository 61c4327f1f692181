//! Each site has a lane of two tasks: its writer, and a reader of running totals. Each takes all
//! that is waiting and makes one call of it, and a site on a failed shard holds up no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};

use super::writer::{Receipt, Submission, Writer};
use super::{Engine, Event, SiteId, SiteRef, Totals};
use crate::error::{Code, Error, Result};

const LOOKUPS_WAITING: usize = 10_000;
const ARTICLES_PER_CALL: usize = 1000;

pub(super) struct Lane {
    /// Bounded by the engine's queue, from which each submission holds its weight.
    submissions: mpsc::UnboundedSender<Submission>,
    lookups: mpsc::Sender<Lookup>,
    spooling: Arc<AtomicBool>,
}

impl Lane {
    fn is_alive(&self) -> bool {
        !self.submissions.is_closed() && !self.lookups.is_closed()
    }
}

struct Lookup {
    articles: Vec<String>,
    reply: oneshot::Sender<Result<Vec<Option<Totals>>>>,
}

impl Engine {
    /// Queues events at once, and resolves when they are in Redis or the spool. Together they
    /// should weigh no more than [`BATCH_WEIGHT`](super::BATCH_WEIGHT).
    pub fn write(self: &Arc<Self>, site: SiteRef, events: Vec<Event>) -> impl Future<Output = Result<Receipt>> + use<> {
        let (reply, receipt) = oneshot::channel();
        let weight = events.iter().map(Event::weight).sum::<usize>();
        if let Ok(permit) = self.queue.clone().try_acquire_many_owned(weight as u32) {
            let submission = Submission { events, zone: site.zone, permit, reply };
            let _ = self.with_lane(site.id, |lane| lane.submissions.send(submission));
        }
        async { receipt.await.map_err(|_| overloaded())? }
    }

    /// The running totals that Redis has.
    pub async fn cached_totals(self: &Arc<Self>, site: SiteId, articles: Vec<String>) -> Result<Vec<Option<Totals>>> {
        let (reply, totals) = oneshot::channel();
        let _ = self.with_lane(site, |lane| lane.lookups.try_send(Lookup { articles, reply }));
        totals.await.map_err(|_| overloaded())?
    }

    pub fn is_spooling(&self, site: SiteId) -> bool {
        self.lanes.read().get(&site).is_some_and(|lane| lane.is_alive() && lane.spooling.load(Ordering::Relaxed))
    }

    /// Ends the other lanes, once they have answered what they hold.
    pub fn retain_lanes(&self, keep: impl Fn(SiteId) -> bool) {
        self.lanes.write().retain(|site, _| keep(*site));
    }

    pub async fn drain(&self) {
        self.retain_lanes(|_| false);
        self.lane_tasks.close();
        self.lane_tasks.wait().await;
    }

    fn with_lane<T>(self: &Arc<Self>, site: SiteId, use_lane: impl FnOnce(&Lane) -> T) -> T {
        if let Some(lane) = self.lanes.read().get(&site).filter(|lane| lane.is_alive()) {
            return use_lane(lane);
        }
        let mut lanes = self.lanes.write();
        if lanes.get(&site).is_some_and(|lane| !lane.is_alive()) {
            tracing::error!(site, "a task of the site has panicked, and is started again");
            lanes.remove(&site);
        }
        use_lane(lanes.entry(site).or_insert_with(|| self.start_lane(site)))
    }

    fn start_lane(self: &Arc<Self>, site: SiteId) -> Lane {
        let (submissions, waiting_submissions) = mpsc::unbounded_channel();
        let (lookups, waiting_lookups) = mpsc::channel(LOOKUPS_WAITING);
        let spooling = Arc::new(AtomicBool::new(false));
        let writer = Writer::new(self.clone(), site, spooling.clone());
        self.lane_tasks.spawn(writer.run(waiting_submissions));
        self.lane_tasks.spawn(self.clone().answer_lookups(site, waiting_lookups));
        Lane { submissions, lookups, spooling }
    }

    async fn answer_lookups(self: Arc<Self>, site: SiteId, mut waiting: mpsc::Receiver<Lookup>) {
        while let Some(first) = waiting.recv().await {
            tokio::task::yield_now().await;
            let lookups = gather(first, || waiting.try_recv().ok(), |lookup| lookup.articles.len(), ARTICLES_PER_CALL);
            let articles: Vec<&str> = lookups.iter().flat_map(|lookup| &lookup.articles).map(String::as_str).collect();
            match self.live(site).totals(&articles).await {
                Ok(totals) => {
                    let mut totals = totals.into_iter();
                    for Lookup { articles, reply } in lookups {
                        let _ = reply.send(Ok(totals.by_ref().take(articles.len()).collect()));
                    }
                }
                // Those that queued meanwhile have waited as long, and must not each wait again.
                Err(error) => {
                    for lookup in lookups.into_iter().chain(std::iter::from_fn(|| waiting.try_recv().ok())) {
                        let _ = lookup.reply.send(Err(error.clone()));
                    }
                }
            }
        }
    }
}

/// `first`, and whatever else is waiting until together they weigh `limit`.
pub(super) fn gather<T>(
    first: T,
    mut next: impl FnMut() -> Option<T>,
    weigh: impl Fn(&T) -> usize,
    limit: usize,
) -> Vec<T> {
    let mut weight = weigh(&first);
    let mut group = vec![first];
    while weight < limit
        && let Some(item) = next()
    {
        weight += weigh(&item);
        group.push(item);
    }
    group
}

fn overloaded() -> Error {
    Code::Overloaded.because("too many requests are waiting for Redis; try again")
}
