//! Named values from a JSON object, a form or a query string, read alike.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Code, Error, Result};
use crate::json::refuse_deep_json;
use crate::spelling::Search;
use crate::text;
use crate::time::RangeRequest;

#[derive(Default)]
pub struct Fields<'a>(Vec<(Cow<'a, str>, Field<'a>)>);

pub enum Field<'a> {
    Text(Cow<'a, str>),
    /// Parsed only when it is asked for, so that an error can name it.
    Json(&'a str),
}

impl<'a> Fields<'a> {
    pub fn from_query(query: &'a str) -> Self {
        if query.is_empty() {
            return Self::default();
        }
        let decode = |text: &'a str| match text.contains('+') {
            true => Cow::Owned(percent_decoded(&text.replace('+', " ")).into_owned()),
            false => percent_decoded(text),
        };
        let pairs =
            query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        Self(pairs.map(|(name, value)| (decode(name), Field::Text(decode(value)))).collect())
    }

    pub fn from_json(json: &'a [u8]) -> Result<Self> {
        let json = utf8(json)?;
        refuse_deep_json(json)?;
        serde_json::from_str(json).map_err(|error| Code::InvalidBody.because(format!("not a JSON object: {error}")))
    }

    /// Goes by what the body looks like: beacons and `curl -d` send JSON under other types.
    pub fn from_body(body: &'a [u8]) -> Result<Self> {
        match body.trim_ascii() {
            [] => Ok(Self::default()),
            [b'{' | b'[' | b'"', ..] => Self::from_json(body),
            form if form.contains(&b'=') => Ok(Self::from_query(utf8(form)?)),
            _ => Err(Code::InvalidBody.because("the body is neither a JSON object nor a form")),
        }
    }

    /// Adds fields that apply where these do not have them.
    pub fn or(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    pub fn add(&mut self, name: impl Into<Cow<'a, str>>, text: impl Into<Cow<'a, str>>) {
        self.0.push((name.into(), Field::Text(text.into())));
    }

    /// A field as text. Null and blank count as absent, since forms have no other way to say so.
    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        let Some(field) = self.find(name) else { return Ok(None) };
        Ok(field.text(name)?.filter(|text| !text.is_empty()))
    }

    pub fn number(&self, name: &str, allowed: RangeInclusive<u32>) -> Result<Option<u32>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        // Many serialisers write whole numbers as 3.0 or 1e9.
        let whole = text.trim().parse::<f64>().ok().filter(|number| number.fract() == 0.0);
        let (least, most) = allowed.into_inner();
        match whole.filter(|number| (f64::from(least)..=f64::from(most)).contains(number)) {
            Some(number) => Ok(Some(number as u32)),
            None => Err(Error::field(name, format!("must be a whole number from {least} to {most}"))),
        }
    }

    /// It is off unless it is given.
    pub fn switch(&self, name: &str) -> Result<bool> {
        match self.text(name)?.map(|text| text.to_ascii_lowercase()).as_deref() {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") | None => Ok(false),
            Some(_) => Err(Error::field(name, "must be true or false")),
        }
    }

    pub fn object(&self, name: &str) -> Result<Option<Fields<'_>>> {
        let json = match self.find(name) {
            None | Some(Field::Json("null")) => return Ok(None),
            Some(Field::Json(json)) => *json,
            Some(Field::Text(json)) => json,
        };
        serde_json::from_str(json).map(Some).map_err(|_| Error::field(name, "must be a JSON object"))
    }

    /// Every field with its name, in the order given.
    pub fn each(&self) -> impl Iterator<Item = (&str, &Field<'a>)> {
        self.0.iter().map(|(name, field)| (&**name, field))
    }

    /// Every field whose name starts with `prefix`, without it. Blank values are kept.
    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = Result<(&str, Option<Cow<'a, str>>)>> {
        self.0.iter().filter_map(move |(name, field)| {
            let rest = name.strip_prefix(prefix)?;
            Some(field.text(name).map(|text| (rest, text)))
        })
    }

    /// Every name with its value. Null is blank, and JSON that is not text stays as it was written.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().map(|(name, field)| {
            let value = match field {
                Field::Text(text) => Cow::Borrowed(&**text),
                Field::Json(json) => field.text(name).map_or(Cow::Borrowed(*json), Option::unwrap_or_default),
            };
            (&**name, value)
        })
    }

    /// A parameter of a query string.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters(name).next().filter(|text| !text.is_empty())
    }

    pub fn parameters(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |(known, field)| match field {
            Field::Text(text) if known == name => Some(&**text),
            _ => None,
        })
    }

    pub fn range(&self) -> RangeRequest<'_> {
        RangeRequest { from: self.parameter("from"), to: self.parameter("to"), date: self.parameter("date") }
    }

    pub fn search(&self) -> Result<Option<Search>> {
        Ok(Search::of(text::exact("search", self.parameter("search").unwrap_or_default(), Search::BYTES)?))
    }

    /// The same, on a route whose rows have names only if it is asked to group them `by` something.
    pub fn search_among<T>(&self, by: &[T]) -> Result<Option<Search>> {
        let search = self.search()?;
        if search.is_some() && by.is_empty() {
            return Err(Error::field("search", "looks among the values of `by`, which is not given"));
        }
        Ok(search)
    }

    fn find(&self, name: &str) -> Option<&Field<'a>> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, field)| field)
    }
}

impl<'a> Field<'a> {
    /// A number is taken as it was written.
    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        let json = match self {
            Self::Text(text) => return Ok(Some(text.clone())),
            Self::Json(json) => *json,
        };
        match json.as_bytes() {
            b"null" => Ok(None),
            [b'-' | b'0'..=b'9', ..] => Ok(Some(json.into())),
            [b'"', ..] if !json.contains('\\') => Ok(Some(json[1..json.len() - 1].into())),
            [b'"', ..] => {
                serde_json::from_str(json).map_err(|_| Error::field(name, "has an escape that is not valid Unicode"))
            }
            _ => Err(Error::field(name, "must be text or a number")),
        }
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        struct Object;

        impl<'de> Visitor<'de> for Object {
            type Value = Fields<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
                let mut fields = Vec::new();
                while let Some((Name(name), value)) = map.next_entry::<Name, &RawValue>()? {
                    fields.push((name, Field::Json(value.get())));
                }
                Ok(Fields(fields))
            }
        }
        deserializer.deserialize_map(Object)
    }
}

/// What does not decode to UTF-8 stays as written, so that different texts stay different.
pub fn percent_decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| Code::InvalidBody.because(format!("the text is not UTF-8: {error}")))
}
