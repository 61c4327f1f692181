//! Any text, in any zone, is refused or is an instant that falls within its own date and can be written.
#![no_main]

#[path = "../../src/time/database.rs"]
mod database;
#[path = "../../src/time/local.rs"]
mod local;
#[path = "../../src/time/parse.rs"]
mod parse;
#[path = "../../src/time/zone.rs"]
mod zone;

use std::sync::LazyLock;

use database::ZoneDatabase;
use zone::Zone;

const DAY: i64 = 86_400;

static ZONES: LazyLock<Vec<Zone>> =
    LazyLock::new(|| ZoneDatabase::names().map(|name| parse::parse_zone(name).unwrap()).collect());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let zone = ZONES[crc32fast::hash(text.as_bytes()) as usize % ZONES.len()];
    let _ = parse::parse_zone(text);
    let Ok(time) = parse::parse_time(text, zone) else { return };
    assert_eq!(parse::parse_time(&local::format_time(time, zone), zone), Ok(time), "{zone}");
    let date = local::date_of(time, zone);
    let day = local::start_of(date, zone)..local::start_of(date.succ_opt().unwrap(), zone);
    assert!(day.contains(&time), "{zone}");
});
