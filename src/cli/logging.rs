//! Sets up the process's log.

use std::io::{self, IsTerminal, Write, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::text::printable;

/// Logs go to standard error: as text on a terminal, else as JSON lines. Libraries are left out,
/// because what they log about a request or a query could hold an address or a key.
pub fn start(level: Level) {
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("hitmeter", level));
    let layer = tracing_subscriber::fmt::layer().with_writer(|| EscapedLine).with_ansi(false).with_target(false);
    if stderr().is_terminal() {
        registry.with(layer).init();
    } else {
        registry.with(layer.json().flatten_event(true)).init();
    }
}

/// Writes each log event as one line, with control characters escaped so that a terminal does not act on them. The
/// escapes are valid in JSON. Each event must arrive in a single `write`.
struct EscapedLine;

impl Write for EscapedLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = printable(String::from_utf8_lossy(event).trim_end()) + "\n";
        stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}
