//! A Redis primary and its replica, which swap roles in a failover.

use futures_util::future::select_all;
use redis::InfoDict;

use crate::harness::stores::Redis;
use crate::harness::{eventually, retrying};

/// The arguments of both servers. Neither keeps its data on disk.
pub const ARGUMENTS: [&str; 4] = ["--appendonly", "no", "--repl-diskless-sync-delay", "0"];
/// More than replication's own pings add up to, so these bytes include real writes.
const UNREPLICATED_BYTES: u64 = 4000;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub primary: &'a Redis,
    pub replica: &'a Redis,
}

/// How a primary comes to be replaced.
#[derive(Clone, Copy, PartialEq)]
pub enum Failover {
    /// The primary is killed, and comes back once its replica has taken over.
    Crash,
    /// The primary keeps running, and takes writes on hitmeter's open connections until it is demoted.
    Switch,
}

impl Pair<'_> {
    /// Breaks the replication of every pair, and gives the first whose primary has since taken writes.
    pub async fn first_to_diverge(pairs: &[Self]) -> Self {
        for Pair { replica, .. } in pairs {
            // The primary has no password, and refuses a replica that gives one.
            replica.command(&["CONFIG", "SET", "masterauth", "wrong"]).await;
            replica.command(&["CLIENT", "KILL", "TYPE", "master"]).await;
        }
        let diverge = async |pair: &Self| {
            let offset = async || replication(pair.primary).await.get::<u64>("master_repl_offset").unwrap();
            let goal = offset().await + UNREPLICATED_BYTES;
            eventually("the primary takes writes", async || offset().await > goal).await;
        };
        pairs[select_all(pairs.iter().map(|pair| Box::pin(diverge(pair)))).await.1]
    }

    pub fn swapped(self) -> Self {
        Self { primary: self.replica, replica: self.primary }
    }

    pub async fn await_replication(self) {
        for node in [self.primary, self.replica] {
            node.command(&["CONFIG", "SET", "masterauth", ""]).await;
        }
        eventually("the replica is in step", async || {
            replication(self.replica).await.get::<String>("master_link_status").is_some_and(|link| link == "up")
        })
        .await;
    }
}

pub async fn is_primary(node: &Redis) -> bool {
    replication(node).await.get::<String>("role").unwrap() == "master"
}

/// Asks again if the connection is closed, as Sentinel closes all of them when it changes a role.
async fn replication(node: &Redis) -> InfoDict {
    retrying(async || {
        let info = node.try_command(&["INFO", "replication"]).await.map_err(|error| error.to_string())?;
        Ok(redis::from_redis_value(info).unwrap())
    })
    .await
}
