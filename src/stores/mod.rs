//! Connections to the two stores, on which every wait has a deadline.

mod migrate;
mod postgres;
mod redis;
mod redis_url;
mod second_opinion;

pub use self::migrate::{migrate, open_to_strangers};
pub use self::postgres::{Lock, NoConnection, Postgres, Transaction, renewing};
pub use self::redis::{Redis, Script, is_refusal, redis_cure};
pub use self::second_opinion::confirmed_time;
