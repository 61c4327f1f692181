//! Validates, truncates and escapes users' text.
//!
//! Stored text needs limits because Postgres accepts no NUL, and at most 2,704 bytes in an index entry.

mod escape;

pub use self::escape::{escape_invalid_utf8, is_formula, printable};
use crate::error::{Error, Result};

/// At most `bytes` of `text`, ending at a character boundary.
pub fn truncate(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Refuses text that is too long or contains a NUL. This is for values that must be stored unchanged.
pub fn validate<'a>(field: &str, text: &'a str, bytes: usize) -> Result<&'a str> {
    if text.len() > bytes {
        return Err(Error::field(field, format!("is {} bytes long; the limit is {bytes}", text.len())));
    }
    if text.contains('\0') {
        return Err(Error::field(field, "contains a NUL character"));
    }
    Ok(text)
}

/// Escapes NULs and truncates. This is for values that describe an event, since a bad value must not lose the event.
pub fn sanitize(text: &str, bytes: usize) -> String {
    let mut text = if text.contains('\0') { text.replace('\0', "%00") } else { text.to_owned() };
    text.truncate(text.floor_char_boundary(bytes));
    text
}

/// Checks the name of a site, a counter or a label.
pub fn validate_name<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if text.len() > 64 || !text.chars().all(allowed) || !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(Error::field(
            field,
            "must be 1 to 64 letters, digits, dots, dashes or underscores, starting with a letter or digit",
        ));
    }
    Ok(text)
}

/// A number with its noun, as in `1 site` and `2 sites`.
pub fn pluralize(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
