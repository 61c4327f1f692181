//! A Redis Cluster of three primaries, each with a replica.

use std::collections::BTreeSet;
use std::time::Duration;

use redis::{Value, from_redis_value};

use super::pair::{self, Failover, Pair};
use crate::harness::stores::{Port, Redis};
use crate::harness::{eventually, retrying};

const SLOTS: [(&str, &str); 3] = [("0", "5460"), ("5461", "10922"), ("10923", "16383")];
/// Nodes learn of a change within the timeout. Only a test promotes a replica, however busy the machine is.
const ARGUMENTS: [&str; 6] =
    ["--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--cluster-replica-no-failover", "yes"];

pub struct Cluster {
    /// Nodes 0 and 1 are a primary and its replica, and so on.
    nodes: [Redis; 6],
    _bus_ports: [Port; 6],
}

impl Cluster {
    pub async fn start() -> Self {
        let bus_ports = [(); 6].map(|()| Port::reserve());
        let buses = bus_ports.each_ref().map(|port| port.number().to_string());
        let start = |bus| Redis::start_with(&[&pair::ARGUMENTS[..], &ARGUMENTS, &["--cluster-port", bus]].concat());
        let this = Self { nodes: buses.each_ref().map(|bus| start(bus.as_str())), _bus_ports: bus_ports };
        for (index, node) in this.nodes.iter().enumerate() {
            node.command(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
            for (earlier, bus) in this.nodes[..index].iter().zip(&buses) {
                node.command(&["CLUSTER", "MEET", "127.0.0.1", &earlier.port().to_string(), bus]).await;
            }
        }
        for (pair, (low, high)) in this.nodes.chunks(2).zip(SLOTS) {
            pair[0].command(&["CLUSTER", "ADDSLOTSRANGE", low, high]).await;
            let id: String = pair[0].ask(&["CLUSTER", "MYID"]).await;
            retrying(async || pair[1].try_command(&["CLUSTER", "REPLICATE", &id]).await.map_err(|e| e.to_string()))
                .await;
        }
        this.await_agreement().await;
        this
    }

    pub fn url(&self) -> String {
        let nodes = self.nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port()));
        format!("redis+cluster://{}", nodes.join(","))
    }

    pub async fn pairs(&self) -> Vec<Pair<'_>> {
        let mut pairs = Vec::new();
        for nodes in self.nodes.chunks(2) {
            let pair = Pair { primary: &nodes[0], replica: &nodes[1] };
            pairs.push(if pair::is_primary(pair.primary).await { pair } else { pair.swapped() });
        }
        pairs
    }

    pub async fn nodes_with_keys(&self) -> Vec<usize> {
        let mut found = Vec::new();
        for (index, pair) in self.pairs().await.iter().enumerate() {
            if pair.primary.ask::<u64>(&["DBSIZE"]).await > 0 {
                found.push(index);
            }
        }
        found
    }

    /// Promotes a replica that lacks some of its primary's writes.
    pub async fn fail_over(&self, how: Failover) {
        let old = Pair::first_to_diverge(&self.pairs().await).await;
        if how == Failover::Crash {
            old.primary.kill();
        }
        old.replica.command(&["CLUSTER", "FAILOVER", "TAKEOVER"]).await;
        if how == Failover::Crash {
            old.primary.restart();
        }
        eventually("the old primary steps down", async || !pair::is_primary(old.primary).await).await;
        self.await_agreement().await;
    }

    /// Waits until every replica is in step, and all nodes agree on who serves each slot.
    async fn await_agreement(&self) {
        for pair in self.pairs().await {
            pair.await_replication().await;
        }
        eventually("the cluster is formed", async || {
            let mut opinions = BTreeSet::new();
            for node in &self.nodes {
                if !node.ask::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok") {
                    return false;
                }
                let ranges: Vec<Vec<Value>> = node.ask(&["CLUSTER", "SLOTS"]).await;
                let owners = ranges.iter().map(|range| {
                    let primary: Vec<Value> = from_redis_value(range[2].clone()).unwrap();
                    format!("{:?} at {:?}", &range[..2], primary[1])
                });
                opinions.insert(owners.collect::<BTreeSet<_>>());
            }
            opinions.len() == 1
        })
        .await;
    }

    /// Moves a site's slot to the next node as `redis-cli` does, but slowly, so that many requests
    /// find half of its keys on each side.
    pub async fn move_a_slot(&self) {
        let from = retrying(async || fastrand::choice(self.nodes_with_keys().await).ok_or("no keys".into())).await;
        let pairs = self.pairs().await;
        let [source, target, bystander] = [0, 1, 2].map(|offset| pairs[(from + offset) % 3].primary);
        let key: Vec<u8> = source.ask(&["RANDOMKEY"]).await;
        let key = String::from_utf8_lossy(&key);
        let slot = source.ask::<u16>(&["CLUSTER", "KEYSLOT", &key]).await.to_string();
        let source_id: String = source.ask(&["CLUSTER", "MYID"]).await;
        let target_id: String = target.ask(&["CLUSTER", "MYID"]).await;
        target.command(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &source_id]).await;
        source.command(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &target_id]).await;

        let mut connection = redis::Client::open(source.url()).unwrap().get_connection().unwrap();
        let held: usize = source.ask(&["CLUSTER", "COUNTKEYSINSLOT", &slot]).await;
        let at_once = (held / 10 + 1).to_string();
        loop {
            let keys: Vec<Vec<u8>> = source.ask(&["CLUSTER", "GETKEYSINSLOT", &slot, &at_once]).await;
            if keys.is_empty() {
                break;
            }
            let destination = ("127.0.0.1", target.port(), "", 0, 60_000, "KEYS");
            redis::cmd("MIGRATE").arg(destination).arg(keys).exec(&mut connection).unwrap();
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        for node in [target, source, bystander] {
            node.command(&["CLUSTER", "SETSLOT", &slot, "NODE", &target_id]).await;
        }
        self.await_agreement().await;
    }
}
