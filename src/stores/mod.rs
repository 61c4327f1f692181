//! Connections to the two stores, on which every wait has a deadline.

pub mod backup;
mod cancellable_read;
mod confirmed_time;
mod lock;
mod migrate;
mod postgres;
mod private;
mod redis;
mod redis_error;
mod redis_url;

pub use self::cancellable_read::CancellableRead;
pub use self::confirmed_time::confirmed_time;
pub use self::lock::{Lock, renewing};
pub use self::migrate::{last_migration, migrate, migrations, public_grants, require_usable};
pub use self::postgres::{ConnectError, Postgres, Transaction, WITHOUT_TIME_LIMITS, has_sql_state};
pub use self::private::PrivateStores;
pub use self::redis::{Redis, Script};
pub use self::redis_error::{is_out_of_memory, is_refusal, redis_advice};
