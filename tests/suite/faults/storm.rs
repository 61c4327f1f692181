//! Faults in a seeded random order, on two replicas under load. Nothing may be lost, however Redis is set up.
//!
//! The long run is four independent parts, which `scripts/faults` runs side by side.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use fastrand::Rng;

use super::fault::Fault::{self, *};
use super::fault::Testbed;
use super::rig::{Cluster, Live, Sentinel};
use crate::harness::stores::Redis;

/// Each fault with its weight in the long run. The slow faults are rare.
type Weights = &'static [(Fault, usize)];

const ANYWHERE: Weights = &[
    (KillHitmeter, 14),
    (StopHitmeter, 5),
    (FreezeHitmeter, 3),
    (KillInsideJob, 8),
    (DestroyFolder, 6),
    (KillEverything, 2),
    (FlushRedis, 18),
    (KillPostgres, 3),
    (FreezePostgres, 2),
    (DropPostgresReplies, 7),
    (CutOffFromPostgres, 16),
    (OverlapJobs, 3),
    (StepClockBack, 9),
    (StepClockForward, 9),
    (PurgeDays, 4),
    (PurgeSite, 4),
    (EraseCounts, 5),
    (Restore, 4),
];
const ON_ONE_REDIS: Weights = &[
    (KillInsideWrite, 9),
    (KillInsideReplay, 7),
    (KillRedis, 12),
    (EmptyRedis, 10),
    (RollBackRedis, 18),
    (FreezeRedis, 2),
    (FillRedis, 6),
    (FlushScripts, 4),
    (DropRedisReplies, 9),
    (CutOffFromRedis, 10),
    (FillJournalWithoutPostgres, 1),
];
const ON_SENTINEL: Weights = &[(CrashPrimary, 5), (SwitchPrimary, 6)];
const ON_CLUSTER: Weights = &[(CrashPrimary, 4), (SwitchPrimary, 4), (MoveSlot, 4)];

const FAULTS_IN_EACH_PART: usize = 500;

#[derive(Clone, Copy, Debug)]
enum Part {
    RedisWithoutAof,
    RedisWithEverysec,
    Sentinel,
    Cluster,
}

impl Part {
    async fn start(self) -> Live {
        match self {
            Self::RedisWithoutAof => Live::Single(Redis::start_with(&["--appendonly", "no"])),
            Self::RedisWithEverysec => Live::Single(Redis::start_with(&["--appendfsync", "everysec"])),
            Self::Sentinel => Live::Sentinel(Box::new(Sentinel::start().await)),
            Self::Cluster => Live::Cluster(Box::new(Cluster::start().await)),
        }
    }
}

/// Prints its figures when it ends, whether it passed or not.
struct Storm {
    title: String,
    testbed: Testbed,
    started: Instant,
    done: BTreeMap<Fault, usize>,
}

/// Injects `count` faults, going through `faults` in a new order each time, with an audit after every few.
async fn storm(part: Part, faults: &[Fault], count: usize, steps_between_audits: usize) {
    let seed = setting("HITMETER_FAULT_SEED", 1);
    // The plan has a generator of its own, since how often a fault draws depends on timing.
    let mut plan = Rng::with_seed((seed * 4 + part as usize) as u64);
    fastrand::seed(plan.u64(..));
    let mut order = Vec::new();
    while order.len() < count {
        let mut round = faults.to_vec();
        plan.shuffle(&mut round);
        order.extend(round);
    }
    let mut order = order.into_iter().take(count).peekable();

    let (title, testbed) = (format!("{part:?}, seed {seed}"), Testbed::start(part.start().await).await);
    let mut storm = Storm { title, testbed, started: Instant::now(), done: BTreeMap::new() };
    for step in 1.. {
        let Some(first) = order.next() else { break };
        let second = order.next_if(|second| first.may_overlap(*second) && plan.u8(..4) > 0);
        let faults: Vec<_> = [first].into_iter().chain(second).collect();
        storm.note(&format!("{faults:?}"));
        faults.into_iter().for_each(|fault| *storm.done.entry(fault).or_default() += 1);
        storm.testbed.inject(first, second).await;
        if step % steps_between_audits == 0 {
            storm.note("audit");
            storm.testbed.settle().await;
        }
    }
    storm.note("last audit");
    storm.testbed.finish().await;
    assert!(storm.testbed.rig.oracle.reads.load(SeqCst) > 0, "no reader was ever answered");
}

impl Storm {
    fn note(&self, what: &str) {
        let now = chrono::Utc::now().format("%T%.3f");
        println!("{now} {}, after {} faults: {what}", self.title, self.done.values().sum::<usize>());
    }
}

impl Drop for Storm {
    fn drop(&mut self) {
        let oracle = &self.testbed.rig.oracle;
        let figures = [
            (&oracle.acknowledged, "events acknowledged"),
            (&oracle.queued, "queued"),
            (&oracle.resent, "sent again"),
            (&oracle.unjudged, "during a backup or a removal"),
            (&oracle.lost, "lost"),
            (&oracle.doubled, "doubled"),
            (&oracle.reads, "reads checked under load"),
        ];
        let figures = figures.map(|(total, what)| format!("{} {what}", total.load(SeqCst))).join(", ");
        let (title, faults) = (&self.title, self.done.values().sum::<usize>());
        println!(
            "== {title}: {faults} faults in {:.0?}; {figures}\n== {title}: {:?}",
            self.started.elapsed(),
            self.done
        );
    }
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

async fn each_once(part: Part, weights: &[Weights]) {
    let faults: Vec<_> = weights.concat().into_iter().map(|(fault, _)| fault).collect();
    storm(part, &faults, faults.len(), 2).await;
}

async fn long_run(part: Part, own: Weights) {
    let mut faults: Vec<_> =
        [ANYWHERE, own].concat().into_iter().flat_map(|(fault, times)| vec![fault; times]).collect();
    if let Ok(kinds) = env::var("HITMETER_FAULT_KINDS") {
        faults.retain(|fault| kinds.split(',').any(|kind| kind == format!("{fault:?}")));
        assert!(!faults.is_empty(), "{part:?} has none of {kinds}");
    }
    storm(part, &faults, setting("HITMETER_FAULT_COUNT", FAULTS_IN_EACH_PART), 6).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_every_fault_on_one_redis() {
    each_once(Part::RedisWithoutAof, &[ANYWHERE, ON_ONE_REDIS]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_when_a_redis_with_a_log_comes_back_older() {
    storm(Part::RedisWithEverysec, &[KillRedis, EmptyRedis, RollBackRedis], 3, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_sentinel_failovers() {
    each_once(Part::Sentinel, &[ON_SENTINEL]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_failovers_and_slot_moves_in_a_cluster() {
    each_once(Part::Cluster, &[ON_CLUSTER]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_a_long_storm_without_an_aof() {
    long_run(Part::RedisWithoutAof, ON_ONE_REDIS).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_a_long_storm_with_everysec() {
    long_run(Part::RedisWithEverysec, ON_ONE_REDIS).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_a_long_storm_under_sentinel() {
    long_run(Part::Sentinel, ON_SENTINEL).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_a_long_storm_in_a_cluster() {
    long_run(Part::Cluster, ON_CLUSTER).await;
}
