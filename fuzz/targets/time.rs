//! Any text, in any zone, is refused or is an instant that falls within its own date and can be written.
#![no_main]

#[path = "../../src/time/local.rs"]
mod local;
#[path = "../../src/time/parse.rs"]
mod parse;

use chrono_tz::TZ_VARIANTS;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let zone = TZ_VARIANTS[crc32fast::hash(text.as_bytes()) as usize % TZ_VARIANTS.len()];
    let _ = parse::parse_zone(text);
    let Ok(time) = parse::parse_time(text, zone) else { return };
    assert_eq!(parse::parse_time(&local::format_time(time, zone), zone), Ok(time), "{zone}");
    let date = local::date_of(time, zone);
    let day = local::start_of(date, zone)..local::start_of(date.succ_opt().unwrap(), zone);
    assert!(day.contains(&time), "{zone}");
});
