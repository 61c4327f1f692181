//! Reads a form's fields by name, for the routes that have no struct yet.
#![allow(dead_code)]

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use super::form::Entry;
use super::{Field, Form, ListParameters};
use crate::error::{Error, Result};
use crate::spelling::Search;
use crate::time::RangeRequest;

pub type Fields<'a> = Form<'a>;

impl<'a> Fields<'a> {
    pub fn add(&mut self, name: impl Into<Cow<'a, str>>, text: impl Into<Cow<'a, str>>) {
        self.entries.push(Entry::new(name.into(), Field::Text(text.into()), false));
    }

    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        let Some(field) = self.find(name) else { return Ok(None) };
        Ok(field.text(name)?.filter(|text| !text.is_empty()))
    }

    pub fn number(&self, name: &str, allowed: RangeInclusive<u32>) -> Result<Option<u32>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let whole = text.trim().parse::<f64>().ok().filter(|number| number.fract() == 0.0);
        let (least, most) = allowed.into_inner();
        match whole.filter(|number| (f64::from(least)..=f64::from(most)).contains(number)) {
            Some(number) => Ok(Some(number as u32)),
            None => Err(Error::field(name, format!("must be a whole number from {least} to {most}"))),
        }
    }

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

    pub fn each(&self) -> impl Iterator<Item = (&str, &Field<'a>)> {
        self.entries
            .iter()
            .inspect(|entry| entry.is_taken.store(true, Relaxed))
            .map(|entry| (&*entry.name, &entry.field))
    }

    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = Result<(&str, Option<Cow<'a, str>>)>> {
        self.each().filter_map(move |(name, field)| {
            let rest = name.strip_prefix(prefix)?;
            Some(field.text(name).map(|text| (rest, text)))
        })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.each().filter(|(name, _)| !["_", "t"].contains(name)).map(|(name, field)| {
            let value = match field {
                Field::Text(text) => Cow::Borrowed(&**text),
                Field::Json(json) => field.text(name).map_or(Cow::Borrowed(*json), Option::unwrap_or_default),
            };
            (name, value)
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters(name).next().filter(|text| !text.is_empty())
    }

    pub fn parameters(&self, name: &str) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(move |entry| match &entry.field {
            Field::Text(text) if entry.name == name => Some(&**text),
            _ => None,
        })
    }

    pub fn range(&self) -> RangeRequest<'_> {
        RangeRequest { from: self.parameter("from"), to: self.parameter("to"), date: self.parameter("date") }
    }

    pub fn search(&self) -> Result<Option<Search>> {
        self.read::<ListParameters>()?.search()
    }

    pub fn search_among<T>(&self, by: &[T]) -> Result<Option<Search>> {
        self.read::<ListParameters>()?.search_among(by)
    }

    fn find(&self, name: &str) -> Option<&Field<'a>> {
        let entry = self.entries.iter().find(|entry| entry.name == name)?;
        entry.is_taken.store(true, Relaxed);
        Some(&entry.field)
    }
}

impl<'a> Field<'a> {
    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        match self {
            Self::Text(text) => Ok(Some(text.clone())),
            Self::Json(json) => Ok(self.as_text(name)?.map(|_| Cow::Borrowed(*json))),
        }
    }
}
