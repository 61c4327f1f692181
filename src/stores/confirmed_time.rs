//! The confirmed time, by which old data is dropped. It keeps a clock that jumps ahead from deleting anything.
//!
//! Postgres may share the machine's clock, so its agreement is not enough. Running servers add elapsed time to the
//! confirmed time, and data is dropped by the earlier of that and the clock. A clock that disagrees is believed once
//! it has disagreed for a day of elapsed time. A time when no server ran looks like a jump, and is treated as one.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::Postgres;
use crate::error::{Code, Error, Result};
use crate::time::{Clock, DAY};

/// How far clocks may differ. The job `archive` keeps expired data for longer than this, so a clock that is ahead by
/// this much drops nothing early.
const TOLERANCE_MS: i64 = 300_000;
const CONFIRM_AFTER_MS: i64 = DAY * 1000;
const TICK: Duration = Duration::from_secs(10);
/// The most that one tick adds. Elapsed time can jump too, as when a virtual machine is resumed.
const LONGEST_TICK: Duration = Duration::from_secs(60);

/// The row of the table `clock`, in milliseconds. An offset is a Unix time minus the uptime, so it is constant while a
/// clock runs correctly.
#[derive(Clone, Copy, sqlx::FromRow)]
struct ClockRow {
    /// How long servers have run in all. Time in which several ran counts once.
    uptime: i64,
    confirmed_offset: i64,
    /// The lowest offset since the clock began to disagree.
    unconfirmed_offset: Option<i64>,
    /// The uptime at which the clock began to disagree.
    unconfirmed_since: Option<i64>,
}

/// The time by which data may be dropped. It is the clock's, or earlier while a jump of the clock is unconfirmed.
pub async fn confirmed_time(connection: &mut PgConnection, clock: &Clock) -> Result<DateTime<Utc>> {
    let ours = clock.now();
    if clock.is_fixed() {
        return Ok(ours);
    }
    let theirs: DateTime<Utc> = sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(&mut *connection).await?;
    if (ours - theirs).num_milliseconds().abs() > TOLERANCE_MS {
        return Err(Code::Conflict.because(format!(
            "nothing is dropped while the clock ({}) disagrees with that of Postgres ({}): run NTP on both machines",
            ours.format("%F %TZ"),
            theirs.format("%F %TZ")
        )));
    }
    let confirmed = ClockRow::read(connection).await?.limit(ours.timestamp_millis());
    DateTime::from_timestamp_millis(confirmed).ok_or_else(|| Error::internal("the table `clock` is out of range"))
}

impl Postgres {
    /// Makes the row of the table `clock`, if there is none.
    pub async fn init_confirmed_time(&self) -> Result<()> {
        ClockRow::read(&mut *self.pool.acquire().await?).await.map(drop)
    }

    /// Adds elapsed time to the confirmed time, for ever. Replicas that do so together add it once.
    pub async fn advance_confirmed_time(self, clock: Clock) {
        let mut last = None;
        loop {
            // A failed tick only delays the dropping of data.
            if !clock.is_fixed()
                && let Ok(uptime) = self.while_up(self.tick(&clock, last)).await
            {
                last = Some((uptime, Instant::now()));
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// `last` is the uptime that this replica's last tick gave, and when.
    async fn tick(&self, clock: &Clock, last: Option<(i64, Instant)>) -> Result<i64> {
        let mut transaction = self.leased().await?;
        sqlx::query("SELECT FROM clock FOR UPDATE").execute(&mut *transaction).await?;
        let before = ClockRow::read(&mut transaction).await?;
        // A row that is behind the last tick has been restored.
        let last = last.filter(|(uptime, _)| *uptime <= before.uptime);
        let own = last.map_or(0, |(uptime, at)| uptime + at.elapsed().min(LONGEST_TICK).as_millis() as i64);
        let after = before.at(own.max(before.uptime), clock.now().timestamp_millis());
        sqlx::query(
            "UPDATE clock SET (uptime, confirmed_offset, unconfirmed_offset, unconfirmed_since) = ($1, $2, $3, $4)",
        )
        .bind(after.uptime)
        .bind(after.confirmed_offset)
        .bind(after.unconfirmed_offset)
        .bind(after.unconfirmed_since)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        if before.unconfirmed_since.is_none() && after.unconfirmed_since.is_some() {
            tracing::info!("the clock has jumped, or no server ran: old data is kept for up to a day longer");
        }
        Ok(after.uptime)
    }
}

impl ClockRow {
    /// Without a row, the confirmed time starts from when the installation was made.
    async fn read(connection: &mut PgConnection) -> Result<Self> {
        let query =
            || sqlx::query_as("SELECT uptime, confirmed_offset, unconfirmed_offset, unconfirmed_since FROM clock");
        if let Some(row) = query().fetch_optional(&mut *connection).await? {
            return Ok(row);
        }
        let begin = sqlx::query(
            "INSERT INTO clock (confirmed_offset)
             SELECT 1000 * extract(epoch FROM created_at) FROM installation ON CONFLICT DO NOTHING",
        );
        begin.execute(&mut *connection).await?;
        Ok(query().fetch_one(connection).await?)
    }

    /// The latest time by which data may be dropped while the clock shows `now`.
    fn limit(self, now: i64) -> i64 {
        now.min(self.uptime + self.confirmed_offset + TOLERANCE_MS)
    }

    /// The row after the clock shows `now` at this uptime.
    fn at(self, uptime: i64, now: i64) -> Self {
        let settled =
            |confirmed_offset| Self { uptime, confirmed_offset, unconfirmed_offset: None, unconfirmed_since: None };
        let offset = now - uptime;
        if (offset - self.confirmed_offset).abs() <= TOLERANCE_MS {
            return settled(self.confirmed_offset);
        }
        // A clock that is wrong for less than a day was right at some tick of that day, so the lowest offset is not
        // ahead of the true time.
        let lowest = self.unconfirmed_offset.map_or(offset, |lowest| lowest.min(offset));
        let since = self.unconfirmed_since.unwrap_or(uptime);
        if uptime - since >= CONFIRM_AFTER_MS {
            return settled(lowest);
        }
        Self { uptime, unconfirmed_offset: Some(lowest), unconfirmed_since: Some(since), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;
    const START: ClockRow =
        ClockRow { uptime: 0, confirmed_offset: 0, unconfirmed_offset: None, unconfirmed_since: None };

    #[test]
    fn no_mix_of_stops_and_wrong_hours_puts_the_confirmed_time_ahead_of_the_true_one() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut row, mut truth, mut wrong_hours, mut error) = (START, 0, 0, 0);
        for hour in 1..100_000 {
            truth += HOUR + if random.u8(..20) == 0 { random.i64(0..100 * HOUR) } else { 0 };
            if wrong_hours == 23 || random.u8(..15) == 0 {
                error = if error == 0 { random.i64(-9000..90_000) * HOUR } else { 0 };
            }
            wrong_hours = if error == 0 { 0 } else { wrong_hours + 1 };
            row = row.at(hour * HOUR, truth + error);
            assert!(row.limit(truth + error) <= truth + TOLERANCE_MS, "in hour {hour}");
        }
    }

    #[test]
    fn a_machine_that_is_off_each_night_is_never_more_than_two_days_of_uptime_behind() {
        let (mut row, mut shown) = (START, Vec::new());
        for hour in 0..1000 {
            let now = (hour / 8 * 24 + hour % 8) * HOUR;
            row = row.at(hour * HOUR, now);
            shown.push(now);
            assert!(row.limit(now) >= shown[shown.len().saturating_sub(50)], "in hour {hour}");
        }
    }
}
