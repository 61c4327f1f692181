//! Checks a file's first line for common mistakes, such as another tool's export given as a log, and names the mistake.

use anyhow::{bail, ensure};

use super::line::{ParseError, Parser};
use crate::spreadsheet::ZIP_START;

pub fn check(line: &[u8], parser: &Parser) -> anyhow::Result<()> {
    if line.starts_with(ZIP_START) {
        bail!("this is a ZIP archive, not a log; for another tool's export, give --from plausible or --from umami");
    }
    match memchr::memchr(b'\r', line) {
        Some(end) => check_line_ends(&line[..end], parser.clone()),
        None => check_header(line, parser.clone()),
    }
}

/// Refuses a log whose lines end in a carriage return alone, which would be read as one long line.
fn check_line_ends(before_return: &[u8], mut parser: Parser) -> anyhow::Result<()> {
    let is_whole_line = parser.detect_format(before_return).is_ok()
        && matches!(parser.parse(before_return), Ok(_) | Err(ParseError::Directive));
    ensure!(!is_whole_line, "its lines end in a carriage return alone; pipe it in from `tr '\\r' '\\n'`");
    Ok(())
}

/// Refuses the header of another tool's table.
fn check_header(line: &[u8], mut parser: Parser) -> anyhow::Result<()> {
    let has = |column: &str| memchr::memmem::find(line, column.as_bytes()).is_some();
    if has("session_id") && has("url_path") && parser.detect_format(line).is_ok() && parser.parse(line).is_err() {
        bail!("this is a file of Umami's, not a log; give --from umami");
    }
    if (line.starts_with(b"date,") || line.starts_with(b"\"date\",")) && has("visitors") {
        bail!("this is a table, not a log; for Plausible's, give its whole export with --from plausible");
    }
    Ok(())
}
