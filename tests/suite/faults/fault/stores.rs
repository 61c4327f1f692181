//! Faults of Redis and Postgres, and of the connections to them.

use std::time::Duration;

use redis::InfoDict;
use tokio::time::{sleep, timeout};

use super::{Injection, SOME_EVENTS};
use crate::faults::rig::{Failover, Live};
use crate::harness::eventually;
use crate::harness::stores::{Proxy, Redis, Step};

impl Injection<'_> {
    pub fn postgres_proxy(&self) -> &Proxy {
        &self.rig.proxies[self.victim].postgres
    }

    pub async fn cut(&self, proxy: &Proxy) {
        proxy.cut();
        self.outage().await;
        // This replica goes on taking events without knowing what the overlapping fault changed.
        self.testbed.load.advance(SOME_EVENTS).await;
        proxy.restore();
    }

    /// Usually waits until Redis holds new events to lose. Otherwise Redis may still be recovering from the last loss.
    async fn prepare_loss(&self) {
        if fastrand::u8(..5) > 0 {
            self.testbed.load.await_counted(SOME_EVENTS).await;
        }
    }

    /// Half of the time, Redis is back before hitmeter has noticed.
    pub async fn kill_redis(&self, restart: impl FnOnce(&Redis)) {
        self.prepare_loss().await;
        self.rig.redis().kill();
        if fastrand::bool() {
            self.outage().await;
        }
        restart(self.rig.redis());
    }

    pub async fn flush_redis(&self) {
        self.prepare_loss().await;
        self.testbed.flush_redis().await;
    }

    /// Restores a snapshot, which may be from before checkpoints, purges, restores and other losses.
    pub async fn roll_back_redis(&self) {
        let snapshot = fastrand::choice(&*self.testbed.snapshots.lock()).unwrap().clone();
        self.kill_redis(|redis| redis.restart_from(Some(&snapshot))).await;
    }

    pub async fn freeze_redis(&self) {
        self.rig.redis().freeze();
        self.outage().await;
        self.rig.redis().thaw();
    }

    pub async fn fill_redis(&self) {
        self.limit_memory(1).await;
        self.start_a_job().await;
        self.outage().await;
        self.limit_memory(0).await;
    }

    pub async fn fail_over(&self, how: Failover) {
        match &self.rig.live {
            Live::Sentinel(sentinel) => sentinel.fail_over(how).await,
            Live::Cluster(cluster) => cluster.fail_over(how).await,
            Live::Single(_) => panic!("one Redis cannot fail over"),
        }
    }

    pub async fn move_slot(&self) {
        let Live::Cluster(cluster) = &self.rig.live else { panic!("only a cluster has slots") };
        tokio::join!(cluster.move_a_slot(), self.try_any_job(), self.overlap());
    }

    pub async fn kill_postgres(&self) {
        self.start_a_job().await;
        self.rig.postgres.kill();
        self.outage().await;
        self.rig.postgres.restart();
    }

    pub async fn freeze_postgres(&self) {
        self.start_a_job().await;
        self.rig.postgres.freeze();
        tokio::join!(self.outage(), sleep(Duration::from_millis(fastrand::u64(..1000))));
        self.rig.postgres.thaw();
    }

    /// The job goes on after its caller has left.
    async fn start_a_job(&self) {
        _ = timeout(Duration::from_millis(fastrand::u64(10..60)), self.try_any_job()).await;
    }

    /// The journal is sealed by size, then fills Redis, and then events are queued.
    pub async fn fill_journal_without_postgres(&self) {
        let rig = self.rig;
        rig.replayed().await;
        self.testbed.load.await_counted(SOME_EVENTS).await;
        rig.postgres.kill();
        let used: u64 = rig.redis().ask::<InfoDict>(&["INFO", "memory"]).await.get("used_memory").unwrap();
        self.limit_memory(used + (4 << 20)).await;
        let cohort = rig.oracle.open_cohort(false);
        eventually("events are queued", async || rig.send_bulky(cohort).await > 0).await;
        self.outage().await;

        // Nothing but the saves makes room for the replay.
        rig.postgres.restart();
        rig.replayed().await;
        self.limit_memory(0).await;
    }

    async fn limit_memory(&self, bytes: u64) {
        self.rig.redis().command(&["CONFIG", "SET", "maxmemory", &bytes.to_string()]).await;
    }
}

pub async fn drop_replies(proxy: &Proxy, mut make_requests: impl AsyncFnMut()) {
    for _ in 0..2 {
        proxy.close_at(Step::after(fastrand::usize(1..10)));
        eventually("a reply is dropped", async || {
            make_requests().await;
            !proxy.is_armed()
        })
        .await;
    }
}
