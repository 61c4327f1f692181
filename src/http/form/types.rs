//! Types for the fields of requests, beyond text, booleans, enums and lists.

use serde::de::{Deserialize, Deserializer, Error as _};

use super::Form;
use super::deserializer::whole_number;
use crate::error::{Error, Result};

/// A whole number from `MIN` to `MAX`. The bounds also appear in the OpenAPI document.
#[derive(Clone, Copy)]
pub struct BoundedInt<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> BoundedInt<MIN, MAX> {
    /// An error completes a sentence that starts with the field's name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let number = whole_number(text).and_then(|number| u32::try_from(number).ok());
        let number = number.filter(|number| (MIN..=MAX).contains(number));
        number.map(Self).ok_or_else(|| format!("must be a whole number from {MIN} to {MAX}"))
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for BoundedInt<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// A JSON object whose member names the sender chooses. In a form or a query it is given as JSON text.
#[derive(Clone, Copy, serde::Deserialize)]
pub struct Object<'a>(&'a [u8]);

impl<'a> Object<'a> {
    /// `name` is the field that holds the object, for the error message.
    pub fn members(self, name: &str) -> Result<Form<'a>> {
        match self.0 {
            // PHP writes an empty object as an empty array.
            b"[]" | b"null" => Ok(Form::default()),
            json => Form::from_json(json).map_err(|_| Error::field(name, "must be a JSON object")),
        }
    }
}
