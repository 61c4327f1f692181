//! Real Redis and Postgres servers for tests, and a proxy that breaks the connections to them.

mod certificates;
mod daemon;
mod port;
mod postgres;
mod proxy;
mod redis;

pub use self::redis::Redis;
pub use certificates::make_certificates;
pub use daemon::{Daemon, system_program};
pub use port::Port;
pub use postgres::Postgres;
pub use proxy::{Proxy, Step};
