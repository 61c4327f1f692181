//! A Redis primary, its replica, and a Sentinel that watches them.

use redis::from_redis_value;

use crate::harness::eventually;
use crate::harness::stores::Redis;

const NAME: &str = "counts";

pub struct Sentinel {
    sentinel: Redis,
    nodes: [Redis; 2],
}

impl Sentinel {
    pub async fn start() -> Self {
        let nodes = [(); 2].map(|()| Redis::start_with(&["--repl-diskless-sync-delay", "0"]));
        let sentinel = Redis::start_with(&["--sentinel", "--appendonly", "no"]);
        let this = Self { sentinel, nodes };
        this.follow(&this.nodes[1], &this.nodes[0]).await;
        let port = this.nodes[0].port().to_string();
        this.ask(&["MONITOR", NAME, "127.0.0.1", &port, "1"]).await;
        this.ask(&["SET", NAME, "down-after-milliseconds", "2000"]).await;
        this.ask(&["SET", NAME, "failover-timeout", "2000"]).await;
        this
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/{NAME}", self.sentinel.port())
    }

    /// Kills the primary, and brings it back as a replica once Sentinel has promoted the other.
    pub async fn crash_primary(&self) {
        let (old, new) = self.roles().await;
        old.kill();
        eventually("Sentinel promotes the replica", async || self.roles().await.0.port() == new.port()).await;
        old.restart();
        self.follow(old, new).await;
    }

    /// A failover by command: the old primary lives on, and hitmeter's connections to it stay open.
    pub async fn switch_primary(&self) {
        let (old, new) = self.roles().await;
        eventually("Sentinel promotes the replica", async || {
            // Refused while one is under way, or until Sentinel has met the replica.
            let promoted = self.roles().await.0.port() == new.port();
            if !promoted {
                _ = self.sentinel.try_command(&["SENTINEL", "FAILOVER", NAME]).await;
            }
            promoted
        })
        .await;
        self.follow(old, new).await;
    }

    /// The primary, then the replica.
    async fn roles(&self) -> (&Redis, &Redis) {
        let (_, port): (String, u16) = from_redis_value(self.ask(&["GET-MASTER-ADDR-BY-NAME", NAME]).await).unwrap();
        let [first, second] = &self.nodes;
        if first.port() == port { (first, second) } else { (second, first) }
    }

    /// Sentinel would give the same order, but only after several seconds.
    async fn follow(&self, replica: &Redis, primary: &Redis) {
        replica.command(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]).await;
        eventually("the replica is in step", async || {
            let info = replica.try_command(&["INFO", "replication"]).await;
            format!("{info:?}").contains("master_link_status:up")
        })
        .await;
    }

    async fn ask(&self, words: &[&str]) -> redis::Value {
        self.sentinel.command(&[&["SENTINEL"], words].concat()).await
    }
}
