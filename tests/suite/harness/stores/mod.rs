//! Real Redis and Postgres servers for tests, and a proxy that breaks the connections to them.

mod certificates;
mod daemon;
mod port;
mod postgres;
mod proxy;
mod redis;
mod scratch;
mod watchdog;

pub use self::redis::Redis;
pub use certificates::make_certificates;
pub use daemon::{Daemon, system_program};
pub use port::Port;
pub use postgres::{Database, Postgres};
pub use proxy::{Proxy, Step};
pub use scratch::scratch_folder;
pub use watchdog::Watchdog;
