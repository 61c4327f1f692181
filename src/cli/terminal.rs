//! What commands print. It can hold a stranger's text, which must not reach a terminal as its commands.

use std::io::{self, Write};

use crate::text::printable;

/// Stands in for the standard macro.
macro_rules! print_line {
    ($($arguments:tt)*) => { $crate::cli::terminal::write_line(std::io::stdout(), format!($($arguments)*)) };
}

/// The same, for standard error.
macro_rules! print_error_line {
    ($($arguments:tt)*) => { $crate::cli::terminal::write_line(std::io::stderr(), format!($($arguments)*)) };
}

pub(crate) use {print_error_line as eprintln, print_line as println};

/// A reader that has left, as `head` does, is no failure.
pub fn write_line(output: impl Write, line: String) {
    if let Err(error) = write(output, &(line + "\n")) {
        assert!(error.kind() == io::ErrorKind::BrokenPipe, "cannot print: {error}");
    }
}

/// Escapes every control character but line feeds and tabs. A pipe often ends in a terminal, so it gets the same.
pub fn write(mut output: impl Write, text: &str) -> io::Result<()> {
    let lines = text.split('\n').map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"));
    output.write_all(lines.collect::<Vec<_>>().join("\n").as_bytes())
}
