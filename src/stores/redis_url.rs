//! `REDIS_URL`, which also names clusters and sentinels.

use redis::{ConnectionInfo, IntoConnectionInfo, RedisResult};

pub enum Topology {
    Single(ConnectionInfo),
    Cluster(Vec<ConnectionInfo>),
    Sentinel {
        sentinels: Vec<ConnectionInfo>,
        master: String,
        /// The master's URL is its address between these two.
        before_address: String,
        after_address: String,
    },
}

impl Topology {
    pub fn parse(url: &str) -> RedisResult<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let Some((scheme, kind @ ("cluster" | "sentinel"))) = scheme.split_once('+') else {
            return Ok(Self::Single(url.into_connection_info()?));
        };
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let nodes = |login: &str| -> RedisResult<Vec<ConnectionInfo>> {
            hosts.split(',').map(|host| format!("{scheme}://{login}{host}").into_connection_info()).collect()
        };
        if kind == "cluster" {
            return Ok(Self::Cluster(nodes(login)?));
        }
        let (master, database) = path.split_once('/').unwrap_or((path, ""));
        if master.is_empty() {
            return Err((redis::ErrorKind::InvalidClientConfig, "the master's name must follow the sentinels").into());
        }
        let sentinel_login = query.strip_prefix("sentinel_password=").map(|password| format!(":{password}@"));
        Ok(Self::Sentinel {
            sentinels: nodes(&sentinel_login.unwrap_or_default())?,
            master: master.to_owned(),
            before_address: format!("{scheme}://{login}"),
            after_address: format!("/{database}"),
        })
    }

    /// The nodes' addresses, with no password.
    pub fn address(&self) -> String {
        let nodes = match self {
            Self::Single(node) => std::slice::from_ref(node),
            Self::Cluster(nodes) | Self::Sentinel { sentinels: nodes, .. } => nodes,
        };
        nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(",")
    }
}
