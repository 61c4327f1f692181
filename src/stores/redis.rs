//! One shared connection to Redis, which is dropped after any failure. The library's own manager does not
//! reconnect after a timeout or a demotion, and waits for reconnects outside its deadlines.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::anyhow;
use arc_swap::ArcSwapOption;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo};
use redis::{AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, FromRedisValue};
use redis::{IntoConnectionInfo, RedisError, RedisResult, ServerErrorKind, Value};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::redis_url::Topology;
use crate::error::Result;

const DEADLINE: Duration = Duration::from_secs(2);
const SENTINEL_DEADLINE: Duration = Duration::from_millis(500);

pub struct Redis {
    topology: Topology,
    connection: ArcSwapOption<Connection>,
    connecting: tokio::sync::Mutex<()>,
    /// Where the connection is read and written, if not where it is first needed.
    runtime: OnceLock<Handle>,
}

enum Connection {
    Single { connection: MultiplexedConnection, node: Box<ConnectionInfo> },
    Cluster(ClusterConnection),
}

pub struct Script {
    source: String,
    digest: String,
}

impl Script {
    pub fn new(source: String) -> Self {
        Self { digest: redis::Script::new(&source).get_hash().to_owned(), source }
    }

    /// A call of this script, to which its keys and arguments are still to be added.
    pub fn call(&self) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.digest);
        command
    }

    /// The same call with the script's text, which also loads it on just the node that needs it.
    fn with_source(&self, call: &Cmd) -> Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg(&self.source);
        for argument in call.args_iter().skip(2) {
            if let redis::Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        command
    }
}

impl Redis {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let topology = Topology::parse(url)
            .map_err(|error| anyhow!("REDIS_URL must look like redis://:password@host:6379 ({error})"))?;
        Ok(Self {
            topology,
            connection: ArcSwapOption::empty(),
            connecting: tokio::sync::Mutex::new(()),
            runtime: OnceLock::new(),
        })
    }

    /// Has this runtime read and write the connection, so that its own calls never wake another thread.
    pub fn move_to(&self, runtime: Handle) {
        if self.runtime.get_or_init(|| runtime).id() != Handle::current().id() {
            self.connection.store(None);
        }
    }

    pub fn address(&self) -> String {
        self.topology.address()
    }

    /// Sends a command once. After an error it may or may not have run.
    pub async fn send<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        Ok(self.query(command).await?)
    }

    /// The reply of each master of a cluster, or of the one server.
    pub async fn send_to_masters(&self, command: &Cmd) -> Result<Vec<Value>> {
        let connection = within(DEADLINE, self.connection()).await?;
        let Connection::Cluster(cluster) = &*connection else { return Ok(vec![self.send(command).await?]) };
        let routing = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let replies = within(DEADLINE, cluster.clone().route_command(command.clone(), routing)).await?;
        Ok(replies.into_map_iter().into_iter().flatten().map(|(_, reply)| reply).collect())
    }

    /// Like [`send`](Self::send), for a call made by [`Script::call`].
    pub async fn run<T: FromRedisValue>(&self, script: &Script, call: &Cmd) -> Result<T> {
        match self.query(call).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                self.send(&script.with_source(call)).await
            }
            outcome => Ok(outcome?),
        }
    }

    /// Like [`run`](Self::run), for a script that is safe to repeat. Tries again after any error but a timeout, since
    /// the connection may have been closed.
    pub async fn run_repeatable<T: FromRedisValue>(&self, script: &Script, call: &Cmd) -> Result<T> {
        match self.query(call).await {
            Err(error) if error.is_timeout() => Err(error.into()),
            Err(_) => self.run(script, call).await,
            Ok(reply) => Ok(reply),
        }
    }

    /// Drops the connection to a master that the sentinels have replaced. That master would go on taking writes for
    /// some seconds, and then forget them.
    pub async fn follow_sentinels(&self) {
        if matches!(self.topology, Topology::Sentinel { .. })
            && let Ok(master) = self.find_node().await
            && let Some(Connection::Single { node, .. }) = self.connection.load().as_deref()
            && node.addr() != master.addr()
        {
            tracing::warn!("the sentinels name a new Redis master");
            self.connection.store(None);
        }
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let connection = within(DEADLINE, self.connection()).await?;
        let outcome = within(DEADLINE, async {
            match &*connection {
                Connection::Single { connection, .. } => command.query_async(&mut connection.clone()).await,
                Connection::Cluster(connection) => command.query_async(&mut connection.clone()).await,
            }
        })
        .await;
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Server(ServerErrorKind::NoScript)) {
            self.connection.compare_and_swap(&Some(connection), None);
        }
        outcome
    }

    async fn connection(&self) -> RedisResult<Arc<Connection>> {
        if let Some(connection) = self.connection.load_full() {
            return Ok(connection);
        }
        let _alone = self.connecting.lock().await;
        if let Some(connection) = self.connection.load_full() {
            return Ok(connection);
        }
        let mut connect = Box::pin(self.connect());
        let connection = poll_fn(|context| {
            let _entered = self.runtime.get().map(Handle::enter);
            connect.as_mut().poll(context)
        });
        let connection = Arc::new(connection.await?);
        self.connection.store(Some(connection.clone()));
        Ok(connection)
    }

    async fn connect(&self) -> RedisResult<Connection> {
        Ok(if let Topology::Cluster(nodes) = &self.topology {
            let client = ClusterClient::builder(nodes.clone())
                .connection_timeout(DEADLINE / 4)
                .response_timeout(DEADLINE)
                .retries(3)
                .min_retry_wait(10)
                .max_retry_wait(100);
            Connection::Cluster(client.build()?.get_async_connection().await?)
        } else {
            let node = self.find_node().await?;
            Connection::Single { connection: open(node.clone()).await?, node: Box::new(node) }
        })
    }

    async fn find_node(&self) -> RedisResult<ConnectionInfo> {
        match &self.topology {
            Topology::Single(node) => Ok(node.clone()),
            Topology::Cluster(nodes) => Ok(nodes[0].clone()),
            Topology::Sentinel { sentinels, master, before_address, after_address } => {
                let asks = sentinels
                    .iter()
                    .map(|sentinel| Box::pin(within(SENTINEL_DEADLINE, master_address(sentinel, master))));
                let address = newest_address(futures_util::future::join_all(asks).await)?;
                format!("{before_address}{address}{after_address}").into_connection_info()
            }
        }
    }
}

async fn open(node: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    Client::open(node.set_tcp_settings(tcp))?.get_multiplexed_async_connection_with_config(&config).await
}

/// Where one sentinel believes the master is, and the epoch of that belief.
async fn master_address(sentinel: &ConnectionInfo, master: &str) -> RedisResult<(u64, String)> {
    let mut ask = redis::pipe();
    ask.cmd("SENTINEL").arg("MASTER").arg(master).cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master);
    let (state, (host, port)): (std::collections::HashMap<String, String>, (String, u16)) =
        ask.query_async(&mut open(sentinel.clone()).await?).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
    Ok((epoch, if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }))
}

/// Sentinels disagree for a moment after a failover, and the highest epoch is right.
fn newest_address(answers: Vec<RedisResult<(u64, String)>>) -> RedisResult<String> {
    let newest = answers.into_iter().max_by_key(|answer| answer.as_ref().ok().map(|(epoch, _)| *epoch));
    Ok(newest.ok_or(ErrorKind::EmptySentinelList).map_err(|kind| RedisError::from((kind, "no sentinel")))??.1)
}

async fn within<T>(deadline: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout(deadline, work).await.unwrap_or_else(|_| Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()))
}
