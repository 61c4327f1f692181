//! Any bytes are refused, or are an entry whose text is the start of the line.
#![no_main]

#[path = "../../src/import/logs/line/mod.rs"]
mod line;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(entry) = line::parse(bytes) {
        assert!(bytes.starts_with(entry.text));
    }
});
