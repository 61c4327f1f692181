//! Any bytes, in any layout, are refused or are an entry whose text is the start of its line.
#![no_main]

#[path = "../../src/import/logs/line/mod.rs"]
mod line;
#[path = "../../src/text/escape.rs"]
mod text;
#[path = "../../src/time"]
mod time {
    mod database;
    mod local;
    mod parse;
    mod zone;

    pub use parse::{milliseconds_of, parse_milliseconds};
    pub use zone::Zone;

    const DAY: i64 = 86_400;
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut lines = bytes.split(|byte| *byte == b'\n').peekable();
    let format = lines.peek().and_then(|first| str::from_utf8(first).ok()?.parse().ok());
    let mut parser = line::Parser::new(format, time::Zone::UTC);
    for line in lines {
        if parser.detect_format(line).is_ok()
            && let Ok(entry) = parser.parse(line)
        {
            assert!(line.starts_with(entry.text));
        }
    }
});
