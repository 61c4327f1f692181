use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs go to standard error: as text on a terminal, else as JSON lines. Libraries are left out,
/// because what they log about a request or a query could hold an address or a key.
pub fn start(level: Level) {
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("hitmeter", level));
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    if stderr().is_terminal() {
        registry.with(layer).init();
    } else {
        registry.with(layer.json().flatten_event(true)).init();
    }
}
