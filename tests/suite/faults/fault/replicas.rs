//! Faults of hitmeter's own processes and disks.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{SOME_EVENTS, Strike};
use crate::faults::rig::{Live, Replica, SITES, Share};
use crate::harness::stores::Step;
use crate::harness::{PATIENCE, retrying};

impl Strike<'_> {
    /// Does `fault` while the victim is sent only `share`.
    async fn sparing(&self, share: Share, fault: impl Future<Output = ()>) {
        self.stage.load.pause().await.shares[self.victim] = share;
        fault.await;
        self.stage.load.pause().await.shares[self.victim] = Share::Everything;
    }

    pub async fn take_down(&self, end: fn(&Replica)) {
        self.sparing(Share::EventsWithIds, async {
            self.stage.load.advance(SOME_EVENTS / 2).await;
            end(self.replica());
            self.overlap().await;
            self.replica().restart();
        })
        .await;
    }

    /// A frozen process may close, as idle, a connection on which a request waits.
    pub async fn freeze_hitmeter(&self) {
        self.sparing(Share::EventsWithIds, async {
            self.stage.load.advance(SOME_EVENTS / 2).await;
            self.replica().freeze();
            tokio::join!(self.overlap(), sleep(Duration::from_millis(fastrand::u64(..1500))));
            self.replica().thaw();
        })
        .await;
    }

    /// A batch of hits is about to reach Redis, or has just done so.
    pub async fn kill_inside_write(&self) {
        let step = if fastrand::bool() { Step::before(1) } else { Step::after(1) };
        let held = async { self.rig.redis_wire(self.victim).hold_at(step.containing("/c")).await };
        self.sparing(Share::EventsWithIds, self.kill_once(held)).await;
    }

    pub async fn kill_inside_job(&self) {
        let held = async {
            let held = self.postgres_wire().hold_at(Step::after(fastrand::usize(1..40)));
            let jobs = async {
                loop {
                    self.try_any_job().await;
                }
            };
            tokio::select! { held = held => held, never = jobs => never }
        };
        self.sparing(Share::EventsWithIds, self.kill_once(held)).await;
    }

    pub async fn kill_inside_replay(&self) {
        let wire = self.rig.redis_wire(self.victim);
        wire.cut();
        self.stage.load.await_queued(SOME_EVENTS).await;
        let held = async {
            wire.restore();
            wire.hold_at(Step::after(fastrand::usize(1..12))).await
        };
        self.sparing(Share::EventsWithIds, self.kill_once(held)).await;
    }

    async fn kill_once(&self, held: impl Future) {
        let held = timeout(PATIENCE, held).await.expect("a request to hold");
        self.replica().kill();
        drop(held);
        self.overlap().await;
        self.replica().restart();
    }

    /// Events survive the loss of Redis or of a folder, not of both. So Redis is whole before, and saved after.
    pub async fn destroy_folder(&self) {
        self.sparing(Share::Nothing, async {
            let (victim, witness) = (self.replica(), &self.rig.replicas[1 - self.victim]);
            victim.replayed().await;
            for site in SITES {
                victim.api.read(&format!("/stats/daily?site={site}")).await;
            }
            let name = victim.name();
            victim.lose_folder();
            retrying(async || witness.try_command(&["replica", "forget", &name]).await).await;
            let listed = witness.try_command(&["replica", "list"]).await.unwrap();
            assert!(listed.lines().all(|line| !line.starts_with(&name)), "{name} is still in {listed}");
            victim.restart();
            witness.api.run_job("persist").await;
        })
        .await;
    }

    pub async fn kill_everything(&self) {
        let (rig, load) = (self.rig, &self.stage.load);
        load.pause().await.shares.fill(Share::EventsWithIds);
        load.advance(SOME_EVENTS).await;
        rig.replicas.iter().for_each(Replica::kill);
        rig.postgres.restart();
        if let Live::Single(redis) = &rig.live {
            redis.restart();
        }
        rig.replicas.iter().for_each(Replica::restart);
        load.pause().await.shares.fill(Share::Everything);
    }
}
