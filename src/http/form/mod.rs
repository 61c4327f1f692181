//! Reads a JSON object, a form or a query string into `serde` structs, all in the same way.
//!
//! Several structs may be read from one form. The form remembers which fields they took, so that the rest can be
//! refused.

mod deserializer;
mod types;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

pub use self::deserializer::whole_number;
pub use self::types::{BoundedInt, Object};
use crate::error::{Code, Error, Result};
use crate::json::refuse_deep_json;

/// Any query may have these parameters, which clients add to bypass caches.
pub const CACHE_BUSTERS: [&str; 2] = ["_", "t"];

#[derive(Default)]
pub struct Form<'a> {
    entries: Vec<Entry<'a>>,
    /// The field names of each struct that was read. The lock only lets a form be shared across an await.
    known: Mutex<SmallVec<[&'static [&'static str]; 8]>>,
}

struct Entry<'a> {
    name: Cow<'a, str>,
    field: Field<'a>,
    is_in_query: bool,
    is_taken: AtomicBool,
}

#[derive(PartialEq)]
pub enum Field<'a> {
    Text(Cow<'a, str>),
    /// Any JSON but a valid string, as it was written, so that a number keeps all its digits.
    Json(&'a str),
}

impl<'a> Form<'a> {
    pub fn from_query(query: &'a str) -> Self {
        Self::of(query_pairs(query).map(|(name, text)| Entry::new(name, Field::Text(text), true)).collect())
    }

    pub fn from_json(json: &'a [u8]) -> Result<Self> {
        let json = utf8(json)?;
        refuse_deep_json(json)?;
        serde_json::from_str(json).map_err(|error| Code::InvalidBody.because(format!("not a JSON object: {error}")))
    }

    /// Detects the format from the body itself, because beacons and `curl -d` send JSON under other content types.
    pub fn from_body(body: &'a [u8]) -> Result<Self> {
        match body.trim_ascii() {
            [] => Ok(Self::default()),
            [b'{' | b'[' | b'"', ..] => Self::from_json(body),
            form if form.contains(&b'=') => Ok(query_pairs(utf8(form)?).collect()),
            _ => Err(Code::InvalidBody.because("the body is neither a JSON object nor a form")),
        }
    }

    fn of(entries: Vec<Entry<'a>>) -> Self {
        Self { entries, known: Mutex::default() }
    }

    /// Adds a query's fields, which apply where the body does not have them.
    pub fn or(mut self, query: Self) -> Self {
        self.entries.extend(query.entries);
        self
    }

    /// Refuses a parameter that would not be applied, because the body has another value for it.
    pub fn refuse_overridden(&self) -> Result<()> {
        let given = |is_in_query| {
            self.entries.iter().filter(move |entry| entry.is_in_query == is_in_query && !entry.field.is_blank())
        };
        let in_query: HashMap<&str, &str> = given(true).map(|entry| (&*entry.name, entry.field.as_written())).collect();
        let differs = |entry: &&Entry| in_query.get(&*entry.name).is_some_and(|text| *text != entry.field.as_written());
        given(false).find(differs).map_or(Ok(()), |entry| Err(given_twice(&entry.name)))
    }

    /// Drops the fields with these names.
    pub fn without(mut self, names: &[String]) -> Self {
        self.entries.retain(|entry| !names.iter().any(|name| *name == entry.name));
        self
    }

    /// Takes the fields of the struct `T`. Null and blank count as absent, since forms have no other way to say so.
    pub fn read<'f, T: Deserialize<'f>>(&'f self) -> Result<T> {
        deserializer::read(self)
    }

    /// Takes fields whose names no struct can list, such as labels. Yields every untaken field that is `wanted`, even a
    /// blank one.
    pub fn take(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (&str, &Field<'a>)> {
        self.untaken().filter(move |entry| wanted(&entry.name)).map(|entry| {
            entry.is_taken.store(true, Relaxed);
            (&*entry.name, &entry.field)
        })
    }

    /// Refuses the first field that nothing has taken. `also_known` are names that [`Self::take`] would take.
    pub fn refuse_rest(&self, also_known: &[&str]) -> Result<()> {
        let Some(Entry { name, .. }) = self.untaken().next() else { return Ok(()) };
        let mut known = self.known.lock().concat();
        if known.contains(&&**name) {
            return Err(given_twice(name));
        }
        known.extend(also_known);
        Err(Error::unknown_name(name, &Vec::from_iter(indexmap::IndexSet::<_>::from_iter(known))))
    }

    fn untaken(&self) -> impl Iterator<Item = &Entry<'a>> {
        let is_cache_buster = |entry: &Entry| entry.is_in_query && CACHE_BUSTERS.contains(&&*entry.name);
        self.entries.iter().filter(move |entry| !entry.is_taken.load(Relaxed) && !is_cache_buster(entry))
    }
}

impl<'a> Entry<'a> {
    fn new(name: Cow<'a, str>, field: Field<'a>, is_in_query: bool) -> Self {
        Self { name, field, is_in_query, is_taken: AtomicBool::new(false) }
    }
}

impl<'a> Field<'a> {
    fn from_json(json: &'a str) -> Self {
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(text) if !text.contains('\\') => Self::Text(text.into()),
            Some(_) => serde_json::from_str(json).map_or(Self::Json(json), Self::Text),
            None => Self::Json(json),
        }
    }

    /// Text, or a number as it was written. Null is `None`.
    pub fn as_text(&self, name: &str) -> Result<Option<&str>> {
        self.scalar().map_err(|cause| Error::field(name, cause))
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.scalar(), Ok(None | Some("")))
    }

    fn scalar(&self) -> Result<Option<&str>, &'static str> {
        match self {
            Self::Text(text) => Ok(Some(text)),
            Self::Json(json) => match json.as_bytes() {
                b"null" => Ok(None),
                [b'-' | b'0'..=b'9', ..] => Ok(Some(json)),
                [b'"', ..] => Err("has an escape that is not valid Unicode"),
                _ => Err("must be text or a number"),
            },
        }
    }

    fn as_written(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) => json,
        }
    }
}

/// Builds a form from pairs of name and text, as if they came from a body.
impl<'a, N: Into<Cow<'a, str>>, T: Into<Cow<'a, str>>> FromIterator<(N, T)> for Form<'a> {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(pairs: I) -> Self {
        Self::of(
            pairs.into_iter().map(|(name, text)| Entry::new(name.into(), Field::Text(text.into()), false)).collect(),
        )
    }
}

impl<'de> Deserialize<'de> for Form<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Form<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Form<'de>, A::Error> {
                let mut entries = Vec::with_capacity(8);
                while let Some((Name(name), value)) = map.next_entry::<Name, &RawValue>()? {
                    entries.push(Entry::new(name, Field::from_json(value.get()), false));
                }
                Ok(Form::of(entries))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

pub fn given_twice(name: &str) -> Error {
    Error::field(name, "is given twice, with different values")
}

/// The names and values of a query string, decoded.
pub fn query_pairs(query: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    fn decode(text: &str) -> Cow<'_, str> {
        match text.contains('+') {
            true => Cow::Owned(percent_decoded(&text.replace('+', " ")).into_owned()),
            false => percent_decoded(text),
        }
    }
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(name, value)| (decode(name), decode(value)))
}

/// Text that does not decode to UTF-8 is left as written, so that different texts stay different.
pub fn percent_decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Code::InvalidBody.because(format!("the text is not UTF-8: {error}")))
}
