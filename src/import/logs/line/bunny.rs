//! Parses a line of Bunny's CDN log, whose fields are separated by `|`.

use super::fields::{COMMON_NAMES, FieldValues};
use super::{Entry, ParseError};
use crate::time::Zone;

/// The first fields, under nginx's names. An unused field has an empty name. The country comes next, and an extended
/// log has more fields after that.
const FIELDS: [&str; 11] =
    ["", "status", "msec", "", "", "remote_addr", "http_referer", "request_uri", "", "http_user_agent", ""];

pub fn parse(line: &[u8]) -> Result<Entry<'_>, ParseError> {
    let cells: Vec<&[u8]> = line.splitn(FIELDS.len() + 1, |byte| *byte == b'|').collect();
    let is_number = |cell: &&[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
    let is_cache_status = !cells[0].is_empty() && cells[0].iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'-' | b'_'));
    if !is_cache_status || !cells.get(1..5).is_some_and(|numbers| numbers.iter().all(is_number)) {
        return Err(ParseError::NotALogLine);
    }
    let rest = cells.get(FIELDS.len()).ok_or(ParseError::CutOff)?;
    let mut fields = FieldValues::default();
    // Bunny does not log the method, so GET is assumed.
    for (name, cell) in FIELDS.into_iter().zip(cells.iter().copied()).chain([("method", &b"GET"[..])]) {
        if let Some(mapping) = COMMON_NAMES.look_up(name) {
            fields.set(mapping, String::from_utf8_lossy(cell));
        }
    }
    fields.into_entry(line, &line[..line.len() - rest.len()], Zone::UTC)
}
