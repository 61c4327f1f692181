//! The part of an error that a caller may see. A store's own message can hold addresses, paths and SQL, so it goes only
//! to the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::{Code, Error};

/// An outage fails every request, so each cause is logged once in this time.
const LOG_PERIOD: Duration = Duration::from_secs(10);
const MAX_CAUSES_IN_PERIOD: usize = 20;

#[derive(Serialize)]
pub struct PublicError {
    code: Code,
    message: String,
}

impl From<Error> for PublicError {
    fn from(Error { code, message, .. }: Error) -> Self {
        let public = match code {
            Code::Internal => "internal error; the server's log has the cause",
            Code::RedisUnavailable => "Redis is unavailable; try again",
            Code::PostgresUnavailable => "Postgres is unavailable; try again",
            // The operating system's message follows a colon.
            Code::SpoolFull => message.split_once(": ").map_or(message.as_str(), |(ours, _)| ours),
            _ => return Self { code, message },
        };
        // An internal error is logged where it is made.
        if code != Code::Internal && public != message && should_log(&message) {
            tracing::warn!(cause = message, "a request was refused");
        }
        Self { code, message: public.to_owned() }
    }
}

struct Logged {
    cause: String,
    at: Instant,
}

fn should_log(cause: &str) -> bool {
    static RECENT: Mutex<Vec<Logged>> = Mutex::new(Vec::new());
    let mut recent = RECENT.lock();
    recent.retain(|logged| logged.at.elapsed() < LOG_PERIOD);
    if recent.len() >= MAX_CAUSES_IN_PERIOD || recent.iter().any(|logged| logged.cause == cause) {
        return false;
    }
    recent.push(Logged { cause: cause.to_owned(), at: Instant::now() });
    true
}
