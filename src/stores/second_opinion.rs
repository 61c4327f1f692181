//! Nothing is dropped on the word of one clock.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::error::{Code, Result};
use crate::time::Clock;

/// Less than the lag with which `archive` drops detail, so a clock that passes drops nothing early.
const TOLERANCE_SECONDS: i64 = 300;

/// The time by which data may be dropped: the clock's, if Postgres agrees with it.
pub async fn confirmed_time(connection: &mut PgConnection, clock: &Clock) -> Result<DateTime<Utc>> {
    let ours = clock.now();
    if clock.is_set() {
        return Ok(ours);
    }
    let theirs: DateTime<Utc> = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(connection).await?;
    if (ours - theirs).num_seconds().abs() > TOLERANCE_SECONDS {
        return Err(Code::Conflict.because(format!(
            "nothing is dropped while the clock ({}) disagrees with that of Postgres ({}): run NTP on both machines",
            ours.format("%F %TZ"),
            theirs.format("%F %TZ")
        )));
    }
    Ok(ours)
}
