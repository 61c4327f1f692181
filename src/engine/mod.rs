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

pub use self::batch::Mark;
pub use self::direct::Summed;
pub use self::event::{Cap, Channel, Event, OTHER, Overflow, RetryId, Status, Touch};
pub use self::figures::{Figures, Tally};
use self::lane::Lane;
use self::live::NO_SITE;
pub use self::live::{Live, Loaded, Totals};
pub use self::points::Point;
pub use self::rename::Renaming;
pub use self::revision::Stale;
pub use self::series::Series;
pub use self::sketch::{Sketch, Union};
pub use self::snapshot::Snapshot;
pub use self::spool::{Spool, no_room};
pub use self::stored::{TallyRow, first_bucket};
pub use self::top::{TopRow, top};
pub use self::totals::{Articles, reconcile};
pub use self::windows::{Row, archive};
pub use self::writer::{BATCH_WEIGHT, Receipt};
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
    pub redis: Redis,
    pub postgres: Postgres,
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
        redis: Redis,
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

    pub fn live(&self, site: SiteId) -> Live<'_> {
        Live { redis: &self.redis, installation: &self.installation, site }
    }
}
