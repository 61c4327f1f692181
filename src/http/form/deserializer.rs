//! Deserializes a struct from a form. A query string has only text, so each field's type decides how its value is
//! parsed.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use rust_decimal::Decimal;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Entry, Form};
use crate::error::Error;

pub fn read<'f, T: Deserialize<'f>>(form: &'f Form) -> Result<T, Error> {
    T::deserialize(Struct(form)).map_err(|FieldError { field, cause }| Error::field(field.unwrap_or("request"), cause))
}

/// `cause` completes a sentence that starts with the field's name.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct FieldError {
    field: Option<&'static str>,
    cause: String,
}

impl de::Error for FieldError {
    fn custom<T: Display>(cause: T) -> Self {
        Self { field: None, cause: cause.to_string() }
    }

    fn missing_field(field: &'static str) -> Self {
        Self { field: Some(field), cause: "is missing".to_owned() }
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self { field: Some(field), cause: "is given under two of its names".to_owned() }
    }
}

struct Struct<'f>(&'f Form<'f>);

impl<'f> Deserializer<'f> for Struct<'f> {
    type Error = FieldError;

    fn deserialize_struct<V: Visitor<'f>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        self.0.known.lock().push(names);
        let given = names.iter().filter_map(|name| Some((*name, Value::find(name, &self.0.entries)?)));
        visitor.visit_map(MapDeserializer::new(given))
    }

    fn deserialize_any<V: Visitor<'f>>(self, _: V) -> Result<V::Value, FieldError> {
        Err(de::Error::custom("must be read into a struct without `flatten`"))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'f>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// The entries of a form that have one name.
#[derive(Clone, Copy)]
struct Value<'f> {
    name: &'static str,
    first: &'f Entry<'f>,
    entries: &'f [Entry<'f>],
}

impl<'f> Value<'f> {
    /// Finds the first value that is not blank. Also marks as taken any equal repeats, and a query value that the body
    /// overrides. A conflicting value stays untaken, so that [`Form::refuse_rest`] reports it.
    fn find(name: &'static str, entries: &'f [Entry<'f>]) -> Option<Self> {
        let mut first: Option<&Entry> = None;
        for entry in entries.iter().filter(|entry| entry.name == name) {
            match first {
                _ if entry.field.is_blank() => {}
                None => first = Some(entry),
                Some(first) if first.field != entry.field && first.is_in_query == entry.is_in_query => continue,
                Some(_) => {}
            }
            entry.is_taken.store(true, Relaxed);
        }
        Some(Self { name, first: first?, entries })
    }

    fn invalid(self, cause: impl Display) -> FieldError {
        FieldError { field: Some(self.name), cause: cause.to_string() }
    }

    fn with_field_name<T>(self, outcome: Result<T, FieldError>) -> Result<T, FieldError> {
        outcome.map_err(|invalid| self.invalid(invalid.cause))
    }

    fn text(self) -> Result<&'f str, FieldError> {
        self.first.field.scalar().map(Option::unwrap_or_default).map_err(|cause| self.invalid(cause))
    }
}

/// Also accepts 3.0 and 1e9, which many serializers write. Parses them as decimals, since a float would hide the
/// fraction of a large number.
pub fn whole_number(text: &str) -> Option<i64> {
    let text = text.trim();
    text.parse().ok().or_else(|| {
        text.parse::<f64>().ok()?;
        let number = if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { text.parse() };
        number.ok().filter(Decimal::is_integer)?.try_into().ok()
    })
}

impl<'f> Deserializer<'f> for Value<'f> {
    type Error = FieldError;

    fn deserialize_any<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        self.with_field_name(visitor.visit_borrowed_str(self.text()?))
    }

    fn deserialize_option<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        self.with_field_name(visitor.visit_some(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'f>>(self, _: &'static str, visitor: V) -> Result<V::Value, FieldError> {
        self.with_field_name(visitor.visit_newtype_struct(self))
    }

    fn deserialize_bool<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match self.first.field.as_written().to_ascii_lowercase().as_str() {
            "true" | "1" => visitor.visit_bool(true),
            "false" | "0" => visitor.visit_bool(false),
            _ => Err(self.invalid("must be true or false")),
        }
    }

    fn deserialize_i64<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        visitor.visit_i64(whole_number(self.text()?).ok_or_else(|| self.invalid("must be a whole number"))?)
    }

    /// Any value as it was written, for [`super::Object`].
    fn deserialize_bytes<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        visitor.visit_borrowed_bytes(self.first.field.as_written().as_bytes())
    }

    fn deserialize_ignored_any<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        visitor.visit_unit()
    }

    fn deserialize_seq<V: Visitor<'f>>(self, visitor: V) -> Result<V::Value, FieldError> {
        let values = self.entries.iter().filter(|entry| entry.name == self.name).map(|entry| {
            entry.is_taken.store(true, Relaxed);
            Self { first: entry, ..self }
        });
        visitor.visit_seq(SeqDeserializer::new(values))
    }

    fn deserialize_enum<V: Visitor<'f>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        let text = self.text()?;
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(text)) {
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None => Err(self.invalid(format!("must be one of {}", variants.join(", ")))),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'f>>
        i8 i16 i32 u8 u16 u32 u64 f32 f64 char str string byte_buf unit unit_struct tuple tuple_struct map struct
        identifier
    }
}

impl<'f> IntoDeserializer<'f, FieldError> for Value<'f> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
