//! Tells a Redis that refuses a command from one that is away.

use redis::{ErrorKind, RedisError};

use crate::error::{Code, Error};

const REFUSES: &str = "Redis refuses";
/// The errors of a server that is full, starting, busy, failing over or moving a slot.
const TRANSIENT: [&str; 12] = [
    "OOM",
    "MISCONF",
    "LOADING",
    "BUSY",
    "READONLY",
    "MASTERDOWN",
    "NOREPLICAS",
    "CLUSTERDOWN",
    "TRYAGAIN",
    "MOVED",
    "ASK",
    "max number of clients",
];

/// Whether Redis answered, and will keep refusing until somebody changes its setup or REDIS_URL.
pub fn is_refusal(error: &Error) -> bool {
    error.message.starts_with(REFUSES)
}

pub fn is_out_of_memory(error: &Error) -> bool {
    error.message.contains("OOM")
}

/// What an operator can do about an error.
pub fn redis_advice(error: &Error) -> &'static str {
    if is_refusal(error) {
        "the user in REDIS_URL needs `~hm:* +@read +@write +@scripting +@connection +info +time`, \
         on a server whose scripts may call INFO and use keys that they do not declare"
    } else {
        "start it, or correct REDIS_URL"
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        // A script passes its commands' errors on as text, so their codes are looked for in it.
        let text = error.to_string();
        let code = error.code().unwrap_or_default();
        let is_transient = TRANSIENT.iter().any(|cause| code == *cause || text.contains(cause));
        let was_answered = !code.is_empty() || error.kind() == ErrorKind::AuthenticationFailed;
        let verdict = if was_answered && !is_transient { REFUSES } else { "Redis is unavailable" };
        Code::RedisUnavailable.because(format!("{verdict}: {text}"))
    }
}
