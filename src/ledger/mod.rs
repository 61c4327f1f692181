//! The ledger. Every figure is a [`Tally`]: for a site, series, bucket and key, an exact count and
//! up to two sketches.
//!
//! ```text
//! Event -> writer -> batch -> live (Redis) --handover--> stored (Postgres)
//!             \-> spool (write-ahead log)      \-- snapshot: both, merged --/
//! ```
//!
//! Redis adds up most tallies itself. Those of the top lists are folded from the journal, whose records
//! also become the rows of [`detail`].

#[path = "postgres/backlogs.rs"]
mod backlogs;
mod batch;
mod caps;
mod caught_up;
#[path = "../traffic/top_lists/cover.rs"]
mod cover;
#[path = "../traffic/curve.rs"]
mod curve;
#[path = "../import/direct/day_totals.rs"]
mod day_totals;
#[path = "../detail/mod.rs"]
pub mod detail;
#[path = "../record/dimension.rs"]
mod dimension;
#[path = "../import/direct/mod.rs"]
pub mod direct;
mod event;
#[path = "tally.rs"]
mod figures;
mod handover;
#[path = "../imported.rs"]
pub mod imported;
#[path = "../record/mod.rs"]
mod journal;
#[path = "../traffic/top_lists/key_curve.rs"]
mod key_curve;
#[path = "write_queue.rs"]
mod lane;
#[path = "../traffic/lifetime/mod.rs"]
mod lifetime;
#[path = "postgres/lineages.rs"]
mod lineages;
#[path = "redis/mod.rs"]
mod live;
#[path = "../articles/totals/lookups.rs"]
mod lookups;
#[path = "repair.rs"]
mod mend;
#[path = "postgres/merge.rs"]
mod merge;
#[path = "../upgrade/spelling/mod.rs"]
mod names;
#[path = "../traffic/points.rs"]
mod points;
#[path = "../articles/rankings.rs"]
mod popular;
mod purge;
mod recovery;
#[path = "../counters/windows/erase_again.rs"]
mod removals;
#[path = "../upgrade/spelling/rename.rs"]
mod rename;
mod replicas;
#[path = "divergence.rs"]
mod restored;
#[path = "restore.rs"]
mod restoring;
mod retry_ids;
mod revision;
mod series;
#[path = "site.rs"]
mod site_names;
mod sketch;
mod snapshot;
mod spool;
#[path = "postgres/tallies.rs"]
mod stored;
mod sum;
#[path = "../traffic/top_lists/ranking.rs"]
mod top;
#[path = "../articles/totals/mod.rs"]
pub mod totals;
#[path = "../export/transfer/mod.rs"]
pub mod transfer;
#[path = "generation_age.rs"]
mod unsaved;
#[path = "../counters/windows/mod.rs"]
pub mod windows;
mod writer;

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::batch::Mark;
pub use self::caps::FullCap;
use self::caps::{Allowances, Caps};
pub use self::curve::Curve;
pub use self::day_totals::{DayState, DayTotal};
use self::detail::{ColumnCache, PseudonymKey};
pub use self::dimension::Dimension;
pub use self::direct::{Direct, Tallied};
pub use self::event::{Cap, Channel, Event, MAX_COUNT, OTHER, Overflow, RetryId, Status, Increment};
pub use self::figures::{Figures, Tally};
pub use self::imported::{Imported, SeriesSet};
use self::journal::{KeptFolds, PendingSites};
pub use self::journal::{Property, Record, Value};
pub use self::key_curve::{Estimates, KeyCurve};
use self::lane::WriteQueue;
use self::lifetime::Lifetimes;
use self::live::SiteRedis;
pub use self::live::{NO_SITE, Notice, Totals};
pub use self::points::Point;
use self::popular::Rankings;
pub use self::popular::{MOST_POPULAR, PopularArticle};
pub use self::removals::ErasedLabels;
pub use self::replicas::Replica;
pub use self::series::Series;
pub use self::site_names::SiteNames;
use self::sketch::{Sketch, Union};
pub use self::snapshot::Snapshot;
pub use self::spool::Spool;
use self::stored::TallyRow;
pub use self::top::{TopOrder, TopPage, TopSelection};
use self::totals::Articles;
pub use self::totals::{ArticleList, Base, ListedArticle, MAX_BASE};
pub use self::transfer::{Datum, DatumKind, MovingIn, Occupancy, STORED_TABLES, StoredTable};
pub use self::windows::{END, ESCAPE, LabelFilter, Row, Selection};
pub use self::writer::{BATCH_WEIGHT, Receipt};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::stores::{Postgres, Redis};
use crate::time::{Clock, Stopwatch, Zone};
use crate::fair_semaphore::FairSemaphore;

/// Work on all sites asks Redis about this many at once. They then share system calls, and yet
/// hold up no write for long.
pub const SITES_ASKED_AT_ONCE: usize = 64;
const GENERATION_AGES: usize = 10_000;

/// A site's internal id, which is never reused.
pub type SiteId = i32;

/// As much of a site as the ledger needs.
#[derive(Clone, Copy, Debug)]
pub struct SiteRef {
    pub id: SiteId,
    pub zone: Zone,
    /// Gives one visitor another pseudonym on each site. It is the id, or that of the site which moved here.
    pub salt: SiteId,
}

pub struct Setup {
    pub redis: Arc<Redis>,
    pub postgres: Postgres,
    pub spool: Spool,
    /// The bytes of journal at which a generation is sealed and saved.
    pub journal_limit: u64,
    /// The bytes of detail that are kept in memory between queries.
    pub detail_cache: u64,
    pub installation: String,
    pub pseudonym_key: PseudonymKey,
    pub names: SiteNames,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
}

pub struct Ledger {
    /// For work that outlives its caller.
    this: Weak<Self>,
    /// Tells this start of the replica from its others.
    run: Uuid,
    redis: Arc<Redis>,
    postgres: Postgres,
    pub spool: Spool,
    journal_limit: u64,
    installation: String,
    pseudonym_key: PseudonymKey,
    names: SiteNames,
    clock: Clock,
    metrics: Arc<Metrics>,
    articles: Articles,
    caps: Caps,
    allowances: Allowances,
    full_sites: PendingSites,
    kept_folds: KeptFolds,
    lifetimes: Lifetimes,
    rankings: Rankings,
    queues: RwLock<HashMap<SiteId, Arc<WriteQueue>>>,
    tasks: TaskTracker,
    recoveries: Semaphore,
    reads: FairSemaphore,
    queries: FairSemaphore,
    columns: Arc<ColumnCache>,
    generation_ages: Cache<(SiteId, Mark), Stopwatch>,
}

impl Ledger {
    pub fn new(setup: Setup) -> Arc<Self> {
        let Setup {
            redis,
            postgres,
            spool,
            journal_limit,
            detail_cache,
            installation,
            pseudonym_key,
            names,
            clock,
            metrics,
        } = setup;
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            run: Uuid::new_v4(),
            redis,
            postgres,
            spool,
            journal_limit,
            installation,
            pseudonym_key,
            caps: Caps::new(names.clone()),
            allowances: Allowances::new(names.clone()),
            names,
            clock,
            metrics,
            articles: Articles::default(),
            full_sites: PendingSites::default(),
            kept_folds: KeptFolds::default(),
            lifetimes: Lifetimes::default(),
            rankings: Rankings::default(),
            queues: RwLock::default(),
            tasks: TaskTracker::new(),
            recoveries: Semaphore::new(recovery::RECOVERIES_AT_ONCE),
            reads: snapshot::read_semaphore(),
            queries: detail::query_semaphore(),
            columns: Arc::new(ColumnCache::new(detail_cache)),
            generation_ages: Cache::new(GENERATION_AGES),
        })
    }

    /// Whether Redis runs scripts, as a master. No site's own trouble shows here.
    pub async fn check_redis(&self) -> Result<()> {
        self.site_redis(NO_SITE).totals(&[""]).await.map(drop)
    }

    /// Finds out whether Redis runs all that the ledger asks of it, by a real write.
    pub async fn rehearse(&self) -> Result<()> {
        self.site_redis(NO_SITE).rehearse(self.clock.seconds()).await
    }

    /// Fails if Redis cannot serve this one site.
    pub async fn check_site(&self, site: SiteId) -> Result<()> {
        self.site_redis(site).generations().await.map(drop)
    }

    /// Leaves notices in Redis for replicas that are cut off from Postgres.
    pub async fn announce(&self, tick: i64, notices: &[Notice]) -> Result<()> {
        self.site_redis(NO_SITE).announce(tick, notices).await
    }

    pub async fn notices_after(&self, tick: i64) -> Result<Vec<Notice>> {
        self.site_redis(NO_SITE).notices_after(tick).await
    }

    /// Whether the last probe of Postgres was answered.
    pub fn check_postgres(&self) -> Result<()> {
        self.postgres.check()
    }

    /// Runs `work` unless or until Postgres is found to be away.
    pub async fn while_postgres_is_up<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.postgres.while_up(work).await
    }

    fn site_redis(&self, site: SiteId) -> SiteRedis<'_> {
        SiteRedis { redis: &self.redis, installation: &self.installation, site }
    }
}

/// Runs work that takes long enough to hold up the requests on its thread.
async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
