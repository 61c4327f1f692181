//! Faults in a seeded random order, on two replicas that checkpoint every second.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::fault::Fault::{self, *};
use super::rig::{Cluster, Live, Rig, Sentinel};
use crate::harness::stores::Redis;

const ON_ONE_REDIS: [Fault; 18] = [
    KillHitmeter,
    StopHitmeter,
    FreezeHitmeter,
    KillInsideJob,
    KillInsideReplay,
    KillRedis,
    FreezeRedis,
    FillRedis,
    FlushScripts,
    DropRedisReplies,
    KillPostgres,
    FreezePostgres,
    DropPostgresReplies,
    FillJournalWithoutPostgres,
    KillEverything,
    OverlapJobs,
    EmptyRedis,
    RestoreOldSnapshot,
];
const ON_SENTINEL: [Fault; 2] = [CrashPrimary, SwitchPrimary];
const ON_CLUSTER: [Fault; 4] = [MoveSlot, MoveSlot, KillInsideJob, OverlapJobs];

const SHORT_EVENTS_PER_FAULT: u64 = 900;
const LONG_EVENTS_PER_FAULT: u64 = 6000;

/// Does each of `faults` `rounds` times, and returns how many events were acknowledged.
async fn storm(live: Live, faults: &[Fault], rounds: usize, events_per_fault: u64) -> u64 {
    let seed = env::var("HITMETER_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut order = faults.repeat(rounds);
    fastrand::seed(seed);
    fastrand::shuffle(&mut order);

    let rig = Rig::start_with(live, 2, &[("HITMETER_CHECKPOINT_SECONDS", "1"), ("HITMETER_JOURNAL_MIB", "1")]).await;
    let mut done = BTreeMap::<Fault, u32>::new();
    for (index, &fault) in order.iter().enumerate() {
        let started = Instant::now();
        fault.strike(&rig, events_per_fault).await;
        println!("seed {seed}, fault {index}: {fault:?} survived in {:.1?}", started.elapsed());
        *done.entry(fault).or_default() += 1;
    }
    rig.api(0).run_job("persist").await;
    rig.audit().await;

    let ledger = &rig.ledger;
    let [acknowledged, queued, lost, reads] =
        [&ledger.acknowledged, &ledger.queued, &ledger.lost, &ledger.reads].map(|total| total.load(SeqCst));
    assert!(reads > 0, "no reader was ever answered");
    println!("{} faults: {done:?}", order.len());
    println!(
        "{acknowledged} events acknowledged, {queued} of them queued, {lost} lost with Redis's data; {reads} reads checked"
    );
    acknowledged
}

async fn sentinel() -> Live {
    Live::Sentinel(Box::new(Sentinel::start().await))
}

async fn cluster() -> Live {
    Live::Cluster(Box::new(Cluster::start().await))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_every_fault_on_one_redis() {
    storm(Live::Single(Redis::start()), &ON_ONE_REDIS, 1, SHORT_EVENTS_PER_FAULT).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_sentinel_failovers() {
    storm(sentinel().await, &ON_SENTINEL, 1, SHORT_EVENTS_PER_FAULT).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_slot_moves_in_a_cluster() {
    storm(cluster().await, &ON_CLUSTER, 1, SHORT_EVENTS_PER_FAULT).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_200_faults_over_a_million_events() {
    let events = storm(Live::Single(Redis::start()), &ON_ONE_REDIS, 12, LONG_EVENTS_PER_FAULT).await;
    assert!(events >= 1_000_000);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn the_promises_hold_through_many_failovers_and_slot_moves() {
    storm(sentinel().await, &ON_SENTINEL, 3, LONG_EVENTS_PER_FAULT).await;
    storm(cluster().await, &ON_CLUSTER, 5, LONG_EVENTS_PER_FAULT).await;
}
