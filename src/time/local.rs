//! Between instants and a zone's wall clock, which skips and repeats.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, SecondsFormat, TimeZone};
use chrono_tz::GapInfo;

use super::Zone;

fn in_zone(time: i64, zone: Zone) -> DateTime<Zone> {
    DateTime::from_timestamp(time, 0).unwrap_or_default().with_timezone(&zone)
}

pub fn offset_at(time: i64, zone: Zone) -> i64 {
    in_zone(time, zone).offset().fix().local_minus_utc().into()
}

/// When the wall clock first shows `local`, or jumps over it.
pub fn first_instant(local: NaiveDateTime, zone: Zone) -> i64 {
    zone.from_local_datetime(&local)
        .earliest()
        .or_else(|| GapInfo::new(&local, &zone)?.end)
        .map_or_else(|| local.and_utc().timestamp(), |time| time.timestamp())
}

pub fn start_of(date: NaiveDate, zone: Zone) -> i64 {
    first_instant(date.and_time(NaiveTime::MIN), zone)
}

pub fn date_of(time: i64, zone: Zone) -> NaiveDate {
    let date = in_zone(time, zone).date_naive();
    // Where clocks go back across midnight, the new day has begun all the same.
    date.succ_opt().filter(|next| start_of(*next, zone) <= time).unwrap_or(date)
}

pub fn format_time(time: i64, zone: Zone) -> String {
    in_zone(time, zone).to_rfc3339_opts(SecondsFormat::Secs, false)
}
