//! A Redis primary, its replica, and a Sentinel that watches them.

use std::time::Duration;

use redis::from_redis_value;
use tokio::time::sleep;

use super::pair::{self, Failover, Pair};
use crate::harness::eventually;
use crate::harness::stores::Redis;

const NAME: &str = "counts";

pub struct Sentinel {
    sentinel: Redis,
    nodes: [Redis; 2],
}

impl Sentinel {
    pub async fn start() -> Self {
        let nodes = [(); 2].map(|()| Redis::start_with(&pair::ARGUMENTS));
        let sentinel = Redis::start_with(&["--sentinel", "--appendonly", "no"]);
        let this = Self { sentinel, nodes };
        link(Pair { primary: &this.nodes[0], replica: &this.nodes[1] }).await;
        let port = this.nodes[0].port().to_string();
        this.ask(&["MONITOR", NAME, "127.0.0.1", &port, "1"]).await;
        this.ask(&["SET", NAME, "down-after-milliseconds", "2000"]).await;
        this.ask(&["SET", NAME, "failover-timeout", "2000"]).await;
        this
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/{NAME}", self.sentinel.port())
    }

    /// Promotes the replica while it lacks some of the primary's writes.
    pub async fn fail_over(&self, how: Failover) {
        let old = Pair::first_to_diverge(&[self.pair().await]).await;
        if how == Failover::Crash {
            old.primary.kill();
        }
        eventually("Sentinel promotes the replica", async || {
            let promoted = self.pair().await.primary.port() == old.replica.port();
            if !promoted && how == Failover::Switch {
                // Refused while a failover is under way, or until Sentinel has met the replica.
                _ = self.sentinel.try_command(&["SENTINEL", "FAILOVER", NAME]).await;
            }
            promoted
        })
        .await;
        match how {
            Failover::Crash => old.primary.restart(),
            Failover::Switch => sleep(Duration::from_millis(fastrand::u64(..1200))).await,
        }
        link(old.swapped()).await;
    }

    pub async fn pair(&self) -> Pair<'_> {
        let (_, port): (String, u16) = from_redis_value(self.ask(&["GET-MASTER-ADDR-BY-NAME", NAME]).await).unwrap();
        let pair = Pair { primary: &self.nodes[0], replica: &self.nodes[1] };
        if pair.primary.port() == port { pair } else { pair.swapped() }
    }

    async fn ask(&self, words: &[&str]) -> redis::Value {
        self.sentinel.command(&[&["SENTINEL"], words].concat()).await
    }
}

/// Points the replica at the primary. Sentinel would do the same, but only after several seconds.
async fn link(pair: Pair<'_>) {
    pair.replica.command(&["REPLICAOF", "127.0.0.1", &pair.primary.port().to_string()]).await;
    pair.await_replication().await;
}
