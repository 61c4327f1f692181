//! Injects each kind of fault into two replicas under load.

mod removals;
mod replicas;
mod stores;

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::jobs::JOBS;
use super::rig::{Clients, Failover, FakeClock, Live, Load, Replica, Rig, YOUNGEST};

/// A few requests' worth.
const SOME_EVENTS: u64 = 40;
/// How long an outage waits for the overlapping fault, which may itself be waiting for the outage to end.
const LONGEST_OVERLAP: Duration = Duration::from_millis(1500);
const SNAPSHOTS_KEPT: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillHitmeter,
    StopHitmeter,
    FreezeHitmeter,
    KillInsideWrite,
    KillInsideJob,
    KillInsideReplay,
    DestroyFolder,
    KillEverything,
    KillRedis,
    EmptyRedis,
    FlushRedis,
    RollBackRedis,
    FreezeRedis,
    FillRedis,
    FlushScripts,
    DropRedisReplies,
    CutOffFromRedis,
    CrashPrimary,
    SwitchPrimary,
    MoveSlot,
    KillPostgres,
    FreezePostgres,
    DropPostgresReplies,
    CutOffFromPostgres,
    FillJournalWithoutPostgres,
    OverlapJobs,
    StepClockBack,
    StepClockForward,
    PurgeDays,
    PurgeSite,
    EraseCounts,
    Restore,
}

/// What a fault acts on. Two faults overlap only if they share no target.
#[derive(PartialEq)]
enum Target {
    Replicas,
    Redis,
    Postgres,
    Clock,
    Data,
}

impl Fault {
    pub fn may_overlap(self, other: Self) -> bool {
        self.targets().iter().all(|target| !other.targets().contains(target))
    }

    fn targets(self) -> &'static [Target] {
        use {Fault::*, Target::*};
        match self {
            KillHitmeter | StopHitmeter | FreezeHitmeter => &[Replicas],
            // A start beside a frozen store would only wait for its deadline.
            KillInsideWrite | KillInsideReplay | FreezeRedis => &[Replicas, Redis],
            KillInsideJob | FreezePostgres => &[Replicas, Postgres],
            KillRedis | EmptyRedis | FlushRedis | RollBackRedis | FillRedis | FlushScripts | DropRedisReplies
            | CutOffFromRedis | CrashPrimary | SwitchPrimary | MoveSlot => &[Redis],
            KillPostgres | DropPostgresReplies | CutOffFromPostgres | OverlapJobs => &[Postgres],
            StepClockBack | StepClockForward => &[Clock],
            PurgeDays | PurgeSite | EraseCounts | Restore => &[Data],
            DestroyFolder | KillEverything | FillJournalWithoutPostgres => &[Replicas, Redis, Postgres, Data],
        }
    }
}

/// A rig under load, and the state that lasts from one fault to the next.
pub struct Testbed {
    load: Load,
    pub rig: Rig,
    /// The second replica's clock.
    clock: FakeClock,
    snapshots: Mutex<Vec<Vec<u8>>>,
}

impl Testbed {
    pub async fn start(live: Live) -> Self {
        let rig =
            Rig::start_with(live, 2, &[("HITMETER_CHECKPOINT_SECONDS", "2"), ("HITMETER_JOURNAL_MIB", "1")]).await;
        let clock = FakeClock::new();
        clock.settings().into_iter().for_each(|(name, value)| rig.replicas[1].set(name, value));
        rig.replicas[1].restart();
        let testbed = Self { load: rig.load(Clients::Retrying), rig, clock, snapshots: Mutex::default() };
        testbed.load.advance(SOME_EVENTS).await;
        testbed.keep_snapshot().await;
        testbed
    }

    /// Injects `second` in the middle of `first` if `first` is an outage, and otherwise straight after it.
    pub async fn inject(&self, first: Fault, second: Option<Fault>) {
        let (second_may_start, second_has_ended) = (CancellationToken::new(), CancellationToken::new());
        let outer = async {
            let meanwhile = Some((&second_may_start, &second_has_ended));
            Injection { testbed: self, rig: &self.rig, victim: fastrand::usize(..2), meanwhile }.inject(first).await;
            second_may_start.cancel();
        };
        let inner = async {
            second_may_start.cancelled().await;
            if let Some(second) = second {
                Injection { testbed: self, rig: &self.rig, victim: fastrand::usize(..2), meanwhile: None }
                    .inject(second)
                    .await;
            }
            second_has_ended.cancel();
        };
        tokio::join!(Box::pin(outer), Box::pin(inner));
        self.load.advance(SOME_EVENTS).await;
        if fastrand::u8(..4) == 0 {
            self.keep_snapshot().await;
        }
    }

    /// Pauses the writers, asserts exact figures, and starts a new cohort.
    pub async fn settle(&self) {
        let mut routing = self.load.pause().await;
        self.rig.audit().await;
        self.clock.shift(TimeDelta::zero());
        if fastrand::bool() {
            self.rig.api(0).run_job("persist").await;
            self.load.note_saved();
        }
        routing.cohort = self.rig.oracle.open_cohort(false);
    }

    /// Checks the figures for the last time, then again with Redis emptied.
    pub async fn finish(&self) {
        self.settle().await;
        let _paused = self.load.pause().await;
        self.rig.replayed().await;
        self.rig.api(0).run_job("persist").await;
        self.flush_redis().await;
        self.rig.audit().await;
    }

    async fn flush_redis(&self) {
        for primary in self.rig.live.primaries().await {
            primary.command(&["FLUSHALL"]).await;
        }
    }

    async fn keep_snapshot(&self) {
        let Live::Single(redis) = &self.rig.live else { return };
        let snapshot = redis.snapshot().await;
        let mut snapshots = self.snapshots.lock();
        snapshots.insert(0, snapshot);
        snapshots.truncate(SNAPSHOTS_KEPT);
    }
}

/// One fault that is being injected.
struct Injection<'a> {
    testbed: &'a Testbed,
    rig: &'a Rig,
    /// The replica that the fault hits, or through which it is requested.
    victim: usize,
    /// Lets the overlapping fault start, and tells when it has ended.
    meanwhile: Option<(&'a CancellationToken, &'a CancellationToken)>,
}

impl Injection<'_> {
    async fn inject(&self, fault: Fault) {
        use Fault::*;
        match fault {
            KillHitmeter => self.take_down(Replica::kill).await,
            StopHitmeter => self.take_down(Replica::stop).await,
            FreezeHitmeter => self.freeze_hitmeter().await,
            KillInsideWrite => self.kill_inside_write().await,
            KillInsideJob => self.kill_inside_job().await,
            KillInsideReplay => self.kill_inside_replay().await,
            DestroyFolder => self.destroy_folder().await,
            KillEverything => self.kill_everything().await,
            KillRedis => self.kill_redis(|redis| redis.restart()).await,
            EmptyRedis => self.kill_redis(|redis| redis.restart_from(None)).await,
            FlushRedis => self.flush_redis().await,
            RollBackRedis => self.roll_back_redis().await,
            FreezeRedis => self.freeze_redis().await,
            FillRedis => self.fill_redis().await,
            FlushScripts => _ = self.rig.redis().command(&["SCRIPT", "FLUSH"]).await,
            DropRedisReplies => stores::drop_replies(self.rig.redis_proxy(self.victim), async || ()).await,
            CutOffFromRedis => self.cut(self.rig.redis_proxy(self.victim)).await,
            CrashPrimary => self.fail_over(Failover::Crash).await,
            SwitchPrimary => self.fail_over(Failover::Switch).await,
            MoveSlot => self.move_slot().await,
            KillPostgres => self.kill_postgres().await,
            FreezePostgres => self.freeze_postgres().await,
            DropPostgresReplies => stores::drop_replies(self.postgres_proxy(), async || self.try_any_job().await).await,
            CutOffFromPostgres => self.cut(self.postgres_proxy()).await,
            FillJournalWithoutPostgres => self.fill_journal_without_postgres().await,
            OverlapJobs => {
                join_all(self.rig.replicas.iter().flat_map(|replica| JOBS.map(|job| replica.api.try_job(job)))).await;
            }
            StepClockBack => self.step_clock(-1),
            StepClockForward => self.step_clock(1),
            PurgeDays => self.purge_days().await,
            PurgeSite => self.purge_site().await,
            EraseCounts => self.erase_counts().await,
            Restore => self.restore().await,
        }
    }

    /// The middle of an outage: events are taken, and the overlapping fault is injected.
    async fn outage(&self) {
        self.testbed.load.advance(SOME_EVENTS).await;
        self.overlap().await;
    }

    async fn overlap(&self) {
        if let Some((may_start, has_ended)) = self.meanwhile {
            may_start.cancel();
            _ = timeout(LONGEST_OVERLAP, has_ended.cancelled()).await;
        }
    }

    /// Steps the clock by less than the allowed skew, or by far more. The next audit sets it right again.
    fn step_clock(&self, direction: i32) {
        let longest = if fastrand::bool() { TimeDelta::minutes(4) } else { YOUNGEST };
        self.testbed.clock.shift(TimeDelta::seconds(fastrand::i64(5..longest.num_seconds())) * direction);
    }

    fn replica(&self) -> &Replica {
        &self.rig.replicas[self.victim]
    }

    async fn try_any_job(&self) {
        _ = self.replica().api.try_job(fastrand::choice(JOBS).unwrap()).await;
    }
}
