//! Replacements for `println!` and `eprintln!` that escape control characters.
//!
//! Output can contain text from visitors, which must not reach a terminal as escape sequences.

use std::io::{self, Write};

use crate::text::printable;

/// Replaces `println!`.
macro_rules! print_line {
    ($($arguments:tt)*) => { $crate::cli::terminal::write_line(std::io::stdout(), format!($($arguments)*)) };
}

/// Replaces `eprintln!`.
macro_rules! print_error_line {
    ($($arguments:tt)*) => { $crate::cli::terminal::write_line(std::io::stderr(), format!($($arguments)*)) };
}

pub(crate) use {print_error_line as eprintln, print_line as println};

/// Ignores a broken pipe, which only means that a reader such as `head` has had enough.
pub fn write_line(output: impl Write, line: String) {
    if let Err(error) = write(output, &(line + "\n")) {
        assert!(error.kind() == io::ErrorKind::BrokenPipe, "cannot print: {error}");
    }
}

/// Escapes every control character except line feeds and tabs. Piped output is escaped too, because it often ends up in
/// a terminal.
pub fn write(mut output: impl Write, text: &str) -> io::Result<()> {
    let lines = text.split('\n').map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"));
    output.write_all(lines.collect::<Vec<_>>().join("\n").as_bytes())
}
