//! The engine. Every figure is a [`Tally`]: for a site, series, bucket and key, an exact count and
//! up to two sketches.
//!
//! ```text
//! Event -> writer -> batch -> live (Redis) --handover--> stored (Postgres)
//!             \-> spool, while Redis is away   \-- snapshot: both, merged --/
//! ```
//!
//! Redis adds up most tallies itself. Those of the top lists are folded from the journal.

mod batch;
mod caps;
mod curve;
mod dimension;
mod direct;
mod event;
mod figures;
mod handover;
mod journal;
mod lane;
mod lifetime;
mod live;
mod lookups;
mod mend;
mod merge;
mod names;
mod points;
mod purge;
mod rename;
mod restored;
mod revision;
mod series;
mod site_names;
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
use tokio_util::task::TaskTracker;

use self::batch::Mark;
use self::caps::Caps;
pub use self::caps::FullCap;
pub use self::dimension::Dimension;
pub use self::direct::Tallied;
pub use self::event::{Cap, Channel, Event, OTHER, Overflow, RetryId, Status, Touch};
pub use self::figures::{Figures, Tally};
use self::journal::{FullJournals, KeptFolds};
pub use self::journal::{Record, Value};
use self::lane::Lane;
use self::lifetime::Lifetimes;
pub use self::live::Totals;
use self::live::{Live, NO_SITE};
pub use self::points::Point;
pub use self::series::Series;
pub use self::site_names::SiteNames;
use self::sketch::{Sketch, Union};
pub use self::snapshot::Snapshot;
pub use self::spool::{Spool, no_room};
use self::stored::TallyRow;
pub use self::top::TopRow;
use self::totals::Articles;
pub use self::totals::{Base, MAX_BASE};
pub use self::windows::{END, ESCAPE, Row, Selection};
pub use self::writer::{BATCH_WEIGHT, Receipt};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::stores::{Postgres, Redis};
use crate::time::{Clock, Stopwatch, Zone};
use crate::turns::Turns;

/// Work on all sites asks Redis about this many at once. They then share system calls, and yet
/// hold up no write for long.
pub const SITES_ASKED_AT_ONCE: usize = 64;
const GENERATION_AGES: usize = 10_000;

/// A site's internal id, which is never reused.
pub type SiteId = i32;

/// As much of a site as the engine needs.
#[derive(Clone, Copy, Debug)]
pub struct SiteRef {
    pub id: SiteId,
    pub zone: Zone,
}

pub struct Setup {
    pub redis: Arc<Redis>,
    pub postgres: Postgres,
    pub spool: Spool,
    /// The bytes of journal at which a generation is sealed and saved.
    pub journal_limit: u64,
    pub installation: String,
    pub names: SiteNames,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
}

pub struct Engine {
    redis: Arc<Redis>,
    postgres: Postgres,
    pub spool: Spool,
    journal_limit: u64,
    installation: String,
    names: SiteNames,
    clock: Clock,
    metrics: Arc<Metrics>,
    articles: Articles,
    caps: Caps,
    full_journals: FullJournals,
    kept_folds: KeptFolds,
    lifetimes: Lifetimes,
    lanes: RwLock<HashMap<SiteId, Arc<Lane>>>,
    lane_tasks: TaskTracker,
    reads: Turns,
    generation_ages: Cache<(SiteId, Mark), Stopwatch>,
}

impl Engine {
    pub fn new(setup: Setup) -> Arc<Self> {
        let Setup { redis, postgres, spool, journal_limit, installation, names, clock, metrics } = setup;
        Arc::new(Self {
            redis,
            postgres,
            spool,
            journal_limit,
            installation,
            caps: Caps::new(names.clone()),
            names,
            clock,
            metrics,
            articles: Articles::default(),
            full_journals: FullJournals::default(),
            kept_folds: KeptFolds::default(),
            lifetimes: Lifetimes::default(),
            lanes: RwLock::default(),
            lane_tasks: TaskTracker::new(),
            reads: snapshot::turns_to_read(),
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

/// Runs work that takes long enough to hold up the requests on its thread.
async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
