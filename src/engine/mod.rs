//! The engine. Every figure is a [`Tally`]: for a site, series, bucket and key, an exact count and
//! up to two sketches.
//!
//! ```text
//! Event -> writer -> batch -> live (Redis) --handover--> stored (Postgres)
//!             \-> spool, while Redis is away   \-- snapshot: both, merged --/
//! ```

mod batch;
mod curve;
mod direct;
mod event;
mod figures;
mod handover;
mod lane;
mod live;
mod mend;
mod merge;
mod names;
mod points;
mod purge;
mod rename;
mod restored;
mod revision;
mod series;
mod sketch;
mod snapshot;
mod spool;
mod stored;
mod sum;
mod top;
mod totals;
mod unsaved;
mod windows;
mod writer;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use self::batch::Mark;
pub use self::direct::Tallied;
pub use self::event::{Cap, Channel, Event, OTHER, Overflow, RetryId, Status, Touch};
pub use self::figures::{Figures, Tally};
use self::lane::Lane;
pub use self::live::Totals;
use self::live::{Live, NO_SITE};
pub use self::points::Point;
pub use self::series::Series;
use self::sketch::{Sketch, Union};
pub use self::snapshot::Snapshot;
pub use self::spool::{Spool, no_room};
use self::stored::TallyRow;
pub use self::top::TopRow;
use self::totals::Articles;
pub use self::totals::{Base, MAX_BASE};
pub use self::windows::{END, ESCAPE, Row, Selection};
pub use self::writer::BATCH_WEIGHT;
use crate::error::Result;
use crate::metrics::Metrics;
use crate::stores::{Postgres, Redis};
use crate::time::{Clock, Stopwatch, Zone};

/// Snapshots open at once. The rest of the pool stays free for jobs and replays.
const READERS: usize = 8;
/// The weight of all events that may wait for their writers: about 25,000 hits.
const QUEUE_WEIGHT: usize = 500_000;
const GENERATION_AGES: usize = 10_000;

/// A site's internal id, which is never reused.
pub type SiteId = i32;

/// As much of a site as the engine needs.
#[derive(Clone, Copy, Debug)]
pub struct SiteRef {
    pub id: SiteId,
    pub zone: Zone,
}

pub struct Engine {
    redis: Arc<Redis>,
    postgres: Postgres,
    articles: Articles,
    pub spool: Spool,
    installation: String,
    clock: Clock,
    metrics: Arc<Metrics>,
    lanes: RwLock<HashMap<SiteId, Lane>>,
    lane_tasks: TaskTracker,
    queue: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    generation_ages: Cache<(SiteId, Mark), Stopwatch>,
}

impl Engine {
    pub fn new(
        redis: Arc<Redis>,
        postgres: Postgres,
        spool: Spool,
        installation: String,
        clock: Clock,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        Arc::new(Self {
            redis,
            postgres,
            spool,
            articles: Articles::default(),
            installation,
            clock,
            metrics,
            lanes: RwLock::default(),
            lane_tasks: TaskTracker::new(),
            queue: Arc::new(Semaphore::new(QUEUE_WEIGHT)),
            readers: Arc::new(Semaphore::new(READERS)),
            generation_ages: Cache::new(GENERATION_AGES),
        })
    }

    /// Whether Redis runs scripts, as a master. No site's own trouble shows here.
    pub async fn check_redis(&self) -> Result<()> {
        self.live(NO_SITE).totals(&[""]).await.map(drop)
    }

    /// Finds out whether Redis runs all that the engine asks of it, by a real write.
    pub async fn rehearse(&self) -> Result<()> {
        self.live(NO_SITE).rehearse(self.clock.seconds()).await
    }

    /// Fails if Redis cannot serve this one site.
    pub async fn check_site(&self, site: SiteId) -> Result<()> {
        self.live(site).generations().await.map(drop)
    }

    /// Whether the last probe of Postgres was answered.
    pub fn check_postgres(&self) -> Result<()> {
        self.postgres.check()
    }

    /// Runs `work` unless or until Postgres is found to be away.
    pub async fn while_postgres_is_up<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.postgres.while_up(work).await
    }

    fn live(&self, site: SiteId) -> Live<'_> {
        Live { redis: &self.redis, installation: &self.installation, site }
    }
}
