//! The fault tests' setup: stores, hitmeter processes, and an oracle that knows which figures are right.

mod clock;
mod cluster;
mod load;
mod oracle;
mod pair;
mod payload;
mod reading;
mod replica;
mod sentinel;
mod spool;

use std::sync::Arc;

use chrono::TimeDelta;
use futures_util::future::join_all;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub use self::clock::FakeClock;
pub use self::cluster::Cluster;
pub use self::load::{Clients, Load, Traffic, YOUNGEST};
pub use self::oracle::{Kind, SITES, Series};
pub use self::pair::Failover;
pub use self::payload::ACTION;
pub use self::replica::{Answer, Api, Replica, program};
pub use self::sentinel::Sentinel;

use self::oracle::Oracle;
use self::payload::Payload;
use crate::harness::retrying;
use crate::harness::stores::{Postgres, Proxy, Redis};

/// The Redis side of a rig.
pub enum Live {
    Single(Redis),
    Sentinel(Box<Sentinel>),
    Cluster(Box<Cluster>),
}

impl Live {
    pub async fn primaries(&self) -> Vec<&Redis> {
        match self {
            Self::Single(redis) => vec![redis],
            Self::Sentinel(sentinel) => vec![sentinel.pair().await.primary],
            Self::Cluster(cluster) => cluster.pairs().await.iter().map(|pair| pair.primary).collect(),
        }
    }
}

/// The proxies between a replica and the stores. Sentinel and Cluster announce their addresses, so have none.
pub struct Proxies {
    pub postgres: Proxy,
    pub redis: Option<Proxy>,
}

pub struct Rig {
    pub replicas: Vec<Replica>,
    pub proxies: Vec<Proxies>,
    pub live: Live,
    pub postgres: Postgres,
    pub database_url: String,
    pub oracle: Arc<Oracle>,
}

impl Rig {
    /// One Redis, and no checkpoint but those that the test asks for.
    pub async fn start(replicas: usize) -> Self {
        Self::start_with(Live::Single(Redis::start()), replicas, &[]).await
    }

    pub async fn start_with(live: Live, count: usize, settings: &[(&str, &str)]) -> Self {
        let postgres = Postgres::start();
        let database_url = postgres.create_migrated_database().await;
        let (mut replicas, mut proxies) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let to_postgres = Proxy::to(postgres.port()).await;
            let (redis_url, to_redis) = match &live {
                Live::Single(redis) => {
                    let proxy = Proxy::to(redis.port()).await;
                    (format!("redis://127.0.0.1:{}", proxy.port()), Some(proxy))
                }
                Live::Sentinel(sentinel) => (sentinel.url(), None),
                Live::Cluster(cluster) => (cluster.url(), None),
            };
            let proxied = database_url.replace(&postgres.port().to_string(), &to_postgres.port().to_string());
            replicas.push(Replica::start(&proxied, &redis_url, settings));
            proxies.push(Proxies { postgres: to_postgres, redis: to_redis });
        }
        let oracle = Arc::new(Oracle::new());
        let rig = Self { replicas, proxies, live, postgres, database_url, oracle };
        for site in SITES {
            rig.api(0).put(&format!("/admin/sites/{site}"), &json!({})).await;
            for replica in &rig.replicas {
                retrying(async || replica.api.get(&format!("/view/a?site={site}")).await.into_result()).await;
            }
        }
        rig
    }

    pub fn api(&self, replica: usize) -> &Api {
        &self.replicas[replica].api
    }

    pub fn redis(&self) -> &Redis {
        match &self.live {
            Live::Single(redis) => redis,
            _ => panic!("this rig has more than one Redis"),
        }
    }

    pub fn redis_proxy(&self, replica: usize) -> &Proxy {
        self.proxies[replica].redis.as_ref().unwrap()
    }

    /// Runs SQL past the proxies.
    pub async fn sql(&self, statement: &str) -> u64 {
        sql(&self.database_url, statement).await
    }

    /// Starts writers and readers on every replica, with a new cohort of events.
    pub fn load(&self, clients: Clients) -> Load {
        let apis = self.replicas.iter().map(|replica| replica.api.clone());
        Load::start(apis.collect(), self.oracle.clone(), clients)
    }

    /// Sends a new cohort with a few events of every kind, day and site through one replica.
    pub async fn send_some(&self, replica: usize) {
        self.send_in(self.oracle.open_cohort(false), replica).await;
    }

    pub async fn send_in(&self, cohort: u32, replica: usize) {
        for site in SITES {
            for kind in Kind::ALL {
                for age in [TimeDelta::zero(), kind.old_age()] {
                    let payload = Payload::new(&self.oracle, Series { site, kind, cohort }, 3, age, false);
                    payload.send_once(self.api(replica), &self.oracle).await;
                }
            }
        }
    }

    /// Sends hits that fill much of the default site's journal. Returns how many were queued.
    pub async fn send_bulky(&self, cohort: u32) -> u64 {
        Payload::bulky(&self.oracle, cohort).send_once(self.api(0), &self.oracle).await
    }

    pub async fn replayed(&self) {
        for replica in &self.replicas {
            replica.replayed().await;
        }
    }

    /// Waits until queued events are replayed, then asserts that every replica shows all acknowledged events.
    pub async fn audit(&self) {
        self.replayed().await;
        for replica in &self.replicas {
            self.audit_through(&replica.api).await;
        }
    }

    /// Reads every kind of figure once. A read may be refused, but must not be wrong.
    pub async fn spot_check(&self, api: &Api) {
        // Concurrently, since each read may wait seconds for a replay before it is refused.
        let reads = SITES.into_iter().flat_map(|site| Kind::ALL.map(|kind| (site, kind)));
        join_all(reads.map(|(site, kind)| reading::spot_check(api, &self.oracle, site, kind))).await;
    }

    pub async fn audit_through(&self, api: &Api) {
        reading::audit(api, &self.oracle).await;
    }

    /// Every kind of answer that a job or a restore could change.
    pub async fn answers(&self, api: &Api) -> Vec<(String, serde_json::Value)> {
        reading::answers(api, &self.oracle).await
    }
}

/// Returns the number of rows that the statement found or changed.
pub async fn sql(database_url: &str, statement: &str) -> u64 {
    let mut connection = PgConnection::connect(database_url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap().rows_affected()
}
