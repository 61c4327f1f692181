//! Splits the body of a batch into items, so that each can be parsed separately.

use std::cell::Cell;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Code, Error, Result};

const MAX_ITEMS: usize = 10_000;

pub enum Items<'a> {
    /// A body that is not a list: one JSON object, which may span several lines, or a form.
    One(&'a [u8]),
    Many(Vec<&'a [u8]>),
}

impl<'a> Items<'a> {
    /// Reads a JSON array or JSON Lines. Blank lines are not items.
    pub fn split(body: &'a [u8]) -> Result<Self> {
        let body = body.trim_ascii();
        let is_json = |bytes: &[u8]| serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        let lines = || body.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii().is_empty());
        let several_lines = lines().nth(1).is_some();
        if body.starts_with(b"[") && !(several_lines && lines().next().is_some_and(is_json)) {
            return array(body).map(Self::Many);
        }
        if !several_lines || is_json(body) {
            return Ok(Self::One(body));
        }
        let items: Vec<_> = lines().take(MAX_ITEMS + 1).collect();
        if items.len() > MAX_ITEMS { Err(too_many()) } else { Ok(Self::Many(items)) }
    }

    pub fn into_vec(self) -> Vec<&'a [u8]> {
        match self {
            Self::One([]) => Vec::new(),
            Self::One(item) => vec![item],
            Self::Many(items) => items,
        }
    }
}

fn array(body: &[u8]) -> Result<Vec<&[u8]>> {
    struct Array<'a> {
        too_long: &'a Cell<bool>,
    }

    impl<'de> Visitor<'de> for Array<'_> {
        type Value = Vec<&'de [u8]>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = array.next_element::<&RawValue>()? {
                items.push(item.get().as_bytes());
                if items.len() > MAX_ITEMS {
                    self.too_long.set(true);
                    break;
                }
            }
            Ok(items)
        }
    }

    let too_long = Cell::new(false);
    let mut json = serde_json::Deserializer::from_slice(body);
    let items = json.deserialize_seq(Array { too_long: &too_long }).and_then(|items| json.end().map(|()| items));
    if too_long.get() {
        return Err(too_many());
    }
    items.map_err(|error| Code::InvalidBody.because(format!("not a JSON array: {error}")))
}

fn too_many() -> Error {
    Code::TooLarge.because(format!("a batch holds at most {MAX_ITEMS} items"))
}
