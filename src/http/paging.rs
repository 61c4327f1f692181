//! Errors that all lists with a cursor share.

use crate::error::Error;

pub fn unknown_cursor() -> Error {
    Error::field("cursor", "is not the `next` of an earlier answer")
}

/// `field` is the parameter that asks for a part of the list.
pub fn not_with_csv(field: &str) -> Error {
    Error::field(field, "cannot be combined with `format=csv`, which gives all rows")
}
