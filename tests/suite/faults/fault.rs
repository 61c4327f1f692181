//! Each fault, as it is done to a rig under load.

use std::fs;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::jobs::JOBS;
use super::rig::{Clients, Live, Load, Rig};
use crate::harness::eventually;
use crate::harness::stores::{Proxy, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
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
    CrashPrimary,
    SwitchPrimary,
    MoveSlot,
}

impl Fault {
    /// Strikes in the middle of about `events` events, then audits.
    pub async fn strike(self, rig: &Rig, events: u64) {
        let clients = self.clients();
        if clients == Clients::AtRisk {
            self.prepare_loss(rig).await;
        }
        let mut load = rig.load(clients);
        load.advance(events / 3).await;
        self.inject(rig, &mut load, events / 3).await;
        if clients == Clients::AtRisk {
            // Nothing that is sent from here on may be lost.
            load.finish().await;
            load = rig.load(Clients::Beacons);
        }
        load.advance(events / 3).await;
        load.finish().await;
        rig.audit().await;
    }

    fn clients(self) -> Clients {
        use Fault::*;
        match self {
            KillHitmeter | StopHitmeter | KillInsideJob | KillInsideReplay | KillEverything => Clients::Retrying,
            // A frozen process may close, as idle, a connection on which a request waits.
            FreezeHitmeter => Clients::Retrying,
            EmptyRedis | RestoreOldSnapshot | CrashPrimary | SwitchPrimary => Clients::AtRisk,
            _ => Clients::Beacons,
        }
    }

    /// Ends with a checkpoint, so that only what is sent afterwards may be lost.
    async fn prepare_loss(self, rig: &Rig) {
        if self == Self::RestoreOldSnapshot {
            rig.send_some(0).await;
            rig.audit().await;
            rig.redis().command(&["SAVE"]).await;
            rig.send_some(0).await;
            rig.audit().await;
        }
        rig.api(0).run_job("checkpoint").await;
    }

    async fn inject(self, rig: &Rig, load: &mut Load, events: u64) {
        let victim = fastrand::usize(..rig.replicas.len());
        let replica = &rig.replicas[victim];
        let job = fastrand::choice(JOBS).unwrap();
        match (self, &rig.live) {
            (Self::KillHitmeter, _) => replica.restart(),
            (Self::StopHitmeter, _) => {
                replica.stop();
                replica.restart();
            }
            (Self::FreezeHitmeter, _) => {
                replica.freeze();
                sleep(Duration::from_millis(fastrand::u64(..1500))).await;
                replica.thaw();
            }
            (Self::KillInsideJob, _) => {
                let held = rig.wires[victim].postgres.hold_at(Step::after(fastrand::usize(1..40)));
                let jobs = async {
                    loop {
                        _ = replica.api.try_job(job).await;
                    }
                };
                let held = tokio::select! { held = held => held, never = jobs => never };
                replica.kill();
                drop(held);
                replica.restart();
            }
            (Self::KillInsideReplay, _) => {
                let wire = rig.redis_wire(victim);
                wire.cut();
                eventually("events are spooled", async || !replica.spooled().is_empty()).await;
                load.advance(events).await;
                wire.restore();
                let held = wire.hold_at(Step::after(fastrand::usize(1..20))).await;
                replica.kill();
                drop(held);
                replica.restart();
            }
            (Self::KillRedis, _) => {
                rig.redis().kill();
                load.advance(events).await;
                rig.redis().restart();
            }
            (Self::FreezeRedis, _) => {
                rig.redis().freeze();
                load.advance(events).await;
                rig.redis().thaw();
            }
            (Self::FillRedis, _) => {
                rig.redis().command(&["CONFIG", "SET", "maxmemory", "1"]).await;
                load.advance(events).await;
                _ = replica.api.try_job(job).await;
                rig.redis().command(&["CONFIG", "SET", "maxmemory", "0"]).await;
            }
            (Self::FlushScripts, _) => _ = rig.redis().command(&["SCRIPT", "FLUSH"]).await,
            (Self::DropRedisReplies, _) => drop_replies(rig.redis_wire(victim), async || ()).await,
            (Self::KillPostgres, _) => {
                let kill = async {
                    sleep(Duration::from_millis(fastrand::u64(..50))).await;
                    rig.postgres.kill();
                };
                _ = tokio::join!(replica.api.try_job(job), kill);
                load.advance(events).await;
                rig.postgres.restart();
            }
            (Self::FreezePostgres, _) => {
                rig.postgres.freeze();
                _ = timeout(Duration::from_millis(100), replica.api.try_job(job)).await;
                load.advance(events).await;
                rig.postgres.thaw();
            }
            (Self::DropPostgresReplies, _) => {
                drop_replies(&rig.wires[victim].postgres, async || _ = replica.api.try_job(job).await).await;
            }
            (Self::FillJournalWithoutPostgres, _) => fill_journal_without_postgres(rig, load, events).await,
            (Self::KillEverything, _) => {
                rig.redis().kill();
                rig.replicas.iter().for_each(|replica| replica.kill());
                rig.postgres.restart();
                rig.redis().restart();
                rig.replicas.iter().for_each(|replica| replica.restart());
            }
            (Self::OverlapJobs, _) => {
                let runs = rig.replicas.iter().flat_map(|replica| JOBS.map(|job| replica.api.try_job(job)));
                let runs = futures_util::future::join_all(runs).await;
                assert!(runs.iter().any(Result::is_ok), "{runs:?}");
            }
            (Self::EmptyRedis, _) => _ = rig.redis().command(&["FLUSHALL"]).await,
            (Self::RestoreOldSnapshot, _) => {
                let redis = rig.redis();
                redis.kill();
                // A log whose base is the snapshot, with nothing after it.
                let log = redis.folder().join("appendonlydir");
                fs::remove_dir_all(&log).unwrap();
                fs::rename(redis.folder().join("dump.rdb"), redis.folder().join("appendonly.aof")).unwrap();
                redis.restart();
            }
            (Self::CrashPrimary, Live::Sentinel(sentinel)) => sentinel.crash_primary().await,
            (Self::SwitchPrimary, Live::Sentinel(sentinel)) => sentinel.switch_primary().await,
            (Self::MoveSlot, Live::Cluster(cluster)) => {
                _ = tokio::join!(cluster.move_a_slot(), replica.api.try_job(job));
            }
            (Self::CrashPrimary | Self::SwitchPrimary | Self::MoveSlot, _) => {
                panic!("{self:?} needs another rig")
            }
        }
    }
}

/// The journal is sealed by size, then fills Redis, and then the spool takes over.
async fn fill_journal_without_postgres(rig: &Rig, load: &mut Load, events: u64) {
    let redis = rig.redis();
    rig.postgres.kill();
    let memory: String = redis.ask(&["INFO", "memory"]).await;
    let used: u64 = memory.lines().find_map(|line| line.strip_prefix("used_memory:")).unwrap().parse().unwrap();
    redis.command(&["CONFIG", "SET", "maxmemory", &(used + (6 << 20)).to_string()]).await;
    let cohort = rig.ledger.open_cohort(false);
    eventually("the spool takes over", async || rig.send_bulky(cohort).await > 0).await;
    let journals: Vec<String> = redis.ask(&["KEYS", "hm:{*.1}:*:chunks"]).await;
    assert!(journals.len() > 2, "{journals:?}");
    load.advance(events).await;

    // Nothing but the saves makes room for the replay.
    rig.postgres.restart();
    for replica in &rig.replicas {
        replica.replayed().await;
    }
    redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
}

async fn drop_replies(wire: &Proxy, mut make_requests: impl AsyncFnMut()) {
    for _ in 0..3 {
        wire.close_at(Step::after(fastrand::usize(1..20)));
        eventually("a reply is dropped", async || {
            make_requests().await;
            !wire.is_armed()
        })
        .await;
    }
}
