//! A Redis Cluster of three primaries.

use std::time::Duration;

use crate::harness::eventually;
use crate::harness::stores::{Port, Redis};

const SLOTS: [(&str, &str); 3] = [("0", "5460"), ("5461", "10922"), ("10923", "16383")];

pub struct Cluster {
    nodes: [Redis; 3],
    _bus_ports: [Port; 3],
}

impl Cluster {
    pub async fn start() -> Self {
        let bus_ports = [(); 3].map(|()| Port::reserve());
        let buses = bus_ports.each_ref().map(|port| port.number().to_string());
        let nodes = buses.each_ref().map(|bus| Redis::start_with(&["--cluster-enabled", "yes", "--cluster-port", bus]));
        let first = nodes[0].port().to_string();
        for (index, (node, (low, high))) in nodes.iter().zip(SLOTS).enumerate() {
            node.command(&["CLUSTER", "ADDSLOTSRANGE", low, high]).await;
            node.command(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
            node.command(&["CLUSTER", "MEET", "127.0.0.1", &first, &buses[0]]).await;
        }
        for node in &nodes {
            eventually("the cluster is formed", async || {
                node.ask::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
            })
            .await;
        }
        Self { nodes, _bus_ports: bus_ports }
    }

    pub fn url(&self) -> String {
        let nodes = self.nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port()));
        format!("redis+cluster://{}", nodes.join(","))
    }

    pub async fn nodes_with_keys(&self) -> Vec<usize> {
        let mut found = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            if node.ask::<u64>(&["DBSIZE"]).await > 0 {
                found.push(index);
            }
        }
        found
    }

    /// Moves a site's slot to the next node as `redis-cli` does, but slowly, so that many requests
    /// find half of its keys on each side.
    pub async fn move_a_slot(&self) {
        let from = fastrand::choice(self.nodes_with_keys().await).unwrap();
        let [source, target, bystander] = [0, 1, 2].map(|offset| &self.nodes[(from + offset) % 3]);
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
    }
}
