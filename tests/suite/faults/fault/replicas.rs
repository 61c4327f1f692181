//! Faults of hitmeter's own processes and disks.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Injection, SOME_EVENTS};
use crate::faults::rig::{Live, Replica, SITES, Traffic};
use crate::harness::stores::Step;
use crate::harness::{PATIENCE, retrying};

impl Injection<'_> {
    /// Runs `fault` while clients send the victim only `traffic`.
    async fn with_traffic(&self, traffic: Traffic, fault: impl Future<Output = ()>) {
        self.testbed.load.pause().await.traffic[self.victim] = traffic;
        fault.await;
        self.testbed.load.pause().await.traffic[self.victim] = Traffic::Everything;
    }

    pub async fn take_down(&self, end: fn(&Replica)) {
        self.with_traffic(Traffic::EventsWithIds, async {
            self.testbed.load.advance(SOME_EVENTS / 2).await;
            end(self.replica());
            self.overlap().await;
            self.replica().restart();
        })
        .await;
    }

    /// A frozen process may close, as idle, a connection on which a request waits.
    pub async fn freeze_hitmeter(&self) {
        self.with_traffic(Traffic::EventsWithIds, async {
            self.testbed.load.advance(SOME_EVENTS / 2).await;
            self.replica().freeze();
            tokio::join!(self.overlap(), sleep(Duration::from_millis(fastrand::u64(..1500))));
            self.replica().thaw();
        })
        .await;
    }

    /// A batch of hits is about to reach Redis, or has just done so.
    pub async fn kill_inside_write(&self) {
        let step = if fastrand::bool() { Step::before(1) } else { Step::after(1) };
        let held = async { self.rig.redis_proxy(self.victim).hold_at(step.containing("/c")).await };
        self.with_traffic(Traffic::EventsWithIds, self.kill_once(held)).await;
    }

    pub async fn kill_inside_job(&self) {
        let held = async {
            let held = self.postgres_proxy().hold_at(Step::after(fastrand::usize(1..40)));
            let jobs = async {
                loop {
                    self.try_any_job().await;
                }
            };
            tokio::select! { held = held => held, never = jobs => never }
        };
        self.with_traffic(Traffic::EventsWithIds, self.kill_once(held)).await;
    }

    pub async fn kill_inside_replay(&self) {
        let proxy = self.rig.redis_proxy(self.victim);
        proxy.cut();
        self.testbed.load.await_queued(SOME_EVENTS).await;
        let held = async {
            proxy.restore();
            proxy.hold_at(Step::after(fastrand::usize(1..12))).await
        };
        self.with_traffic(Traffic::EventsWithIds, self.kill_once(held)).await;
    }

    async fn kill_once(&self, held: impl Future) {
        let held = timeout(PATIENCE, held).await.expect("a request to hold");
        self.replica().kill();
        drop(held);
        self.overlap().await;
        self.replica().restart();
    }

    /// Events survive the loss of Redis or of a data folder, not of both. So Redis must hold every event before
    /// the folder is lost, and is saved afterwards.
    pub async fn destroy_folder(&self) {
        self.with_traffic(Traffic::Nothing, async {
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
        let (rig, load) = (self.rig, &self.testbed.load);
        load.pause().await.traffic.fill(Traffic::EventsWithIds);
        load.advance(SOME_EVENTS).await;
        rig.replicas.iter().for_each(Replica::kill);
        rig.postgres.restart();
        if let Live::Single(redis) = &rig.live {
            redis.restart();
        }
        rig.replicas.iter().for_each(Replica::restart);
        load.pause().await.traffic.fill(Traffic::Everything);
    }
}
