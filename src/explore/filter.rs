//! The filters of a query or a funnel, as its parameters give them.

use std::sync::Arc;

use super::dimension::{Facet, PROPERTY_PREFIX};
use super::sources;
use super::sources::Channel;
use crate::catalog::sites::{Goal, host_of};
use crate::detail::WantedProperties;
use crate::error::{Code, Error, Result};
use crate::http::Form;
use crate::normalize::{NONE, Pattern, page_from_input};
use crate::record::Dimension;
use crate::text::truncate;
use crate::{agent, normalize};

const MOST_VALUES: usize = 200;
const MOST_FILTERS: usize = 30;

#[derive(Clone)]
pub struct Filter {
    /// The parameter that gave it.
    pub name: String,
    pub facet: Facet,
    pub is_negated: bool,
    is_pattern: bool,
    /// It keeps the whole of each visit that has such a row.
    pub is_deed: bool,
    values: Vec<String>,
}

impl Filter {
    /// Every parameter that has not been read must be a filter.
    pub fn read_rest(form: &Form, goals: &[Goal]) -> Result<Vec<Self>> {
        let mut filters: Vec<Self> = Vec::new();
        for (position, (name, field)) in form.take(|_| true).enumerate() {
            if position == MOST_VALUES || filters.len() > MOST_FILTERS {
                let limits = format!("at most {MOST_FILTERS} filters, with {MOST_VALUES} values together");
                return Err(Code::QueryTooLarge.because(format!("a query may have {limits}")));
            }
            let known = filters.iter().position(|filter| filter.name == name).unwrap_or(filters.len());
            if known == filters.len() {
                filters.push(Self::named(name, goals)?);
            }
            let value =
                field.as_text(name)?.filter(|value| !value.is_empty()).ok_or_else(|| Error::blank_filter(name))?;
            filters[known].add(value).map_err(|cause| Error::field(name, cause))?;
        }
        filters.iter_mut().for_each(Self::forget_other_goals);
        Ok(filters)
    }

    fn named(name: &str, goals: &[Goal]) -> Result<Self> {
        let mut rest = name;
        let is_negated = take_prefix(&mut rest, "not.");
        let is_pattern = take_prefix(&mut rest, "like.");
        let is_deed = take_prefix(&mut rest, "did.");
        let takes = |facet: &Facet| !is_deed || facet.is_of_a_row();
        let facet = Facet::named(rest, goals).filter(takes).ok_or_else(|| {
            if ["not.", "like.", "did."].iter().any(|prefix| rest.starts_with(prefix)) {
                return Error::field(name, "has its prefixes in another order than `not.like.did.`");
            }
            let prefixes = &name[..name.len() - rest.len()];
            let facets =
                Facet::all(&[]).filter(takes).map(|facet| facet.name()).chain([format!("{PROPERTY_PREFIX}NAME")]);
            let known: Vec<String> = facets.map(|facet| format!("{prefixes}{facet}")).collect();
            Error::unknown_name(name, &Vec::from_iter(known.iter().map(String::as_str)))
        })?;
        Ok(Self { name: name.to_owned(), facet, is_negated, is_pattern, is_deed, values: Vec::new() })
    }

    /// Spells the value as rows have it. An error completes the sentence "`field` ...".
    fn add(&mut self, typed: &str) -> Result<(), String> {
        let value = normalize::label(typed);
        let is_exact = !self.is_pattern;
        let spelt = match &self.facet {
            _ if value == NONE => NONE.to_owned(),
            Facet::Stored(Dimension::Page) | Facet::EntryPage | Facet::ExitPage => page_from_input(&value),
            Facet::Stored(Dimension::Host) => typed_host(&value),
            Facet::Stored(Dimension::Referrer) => typed_host(&value).trim_start_matches("www.").to_owned(),
            Facet::Source if is_exact => sources::name_of(&value).to_owned(),
            Facet::Goal(goals) if is_exact => Goal::named(&value, goals)?.name.clone(),
            facet if is_exact && facet.is_closed() => check_closed(facet, &value).map(|()| value.to_lowercase())?,
            _ if self.ignores_case() => value.to_lowercase(),
            _ => value.into_owned(),
        };
        // A few stored names, such as a page with a space at its end, are not spelt as they would be typed.
        if spelt != typed && !self.ignores_case() {
            self.values.push(typed.to_owned());
        }
        self.values.push(spelt);
        Ok(())
    }

    /// A pattern of sources meets both hosts, which are in lower case, and services' names, which are not.
    fn ignores_case(&self) -> bool {
        self.facet.is_closed() || (matches!(self.facet, Facet::Source) && self.is_pattern)
    }

    /// Each goal costs a comparison with every page. `(none)` depends on all of them.
    fn forget_other_goals(&mut self) {
        if let Facet::Goal(goals) = &self.facet
            && !self.names(NONE)
        {
            self.facet = Facet::Goal(goals.iter().filter(|goal| self.names(&goal.name)).cloned().collect());
        }
    }

    /// Whether this is one of its values, or matches one of its patterns.
    pub fn names(&self, name: &str) -> bool {
        let lower_case;
        let name = if self.ignores_case() {
            lower_case = name.to_lowercase();
            &lower_case
        } else {
            name
        };
        // A missing value has no text to match, so `like.event=*` keeps only events.
        if self.is_pattern && name != NONE {
            return self.values.iter().any(|pattern| Pattern(pattern).matches(name));
        }
        self.values.iter().any(|value| value == name)
    }

    /// All the names that it matches, if they can be listed.
    pub fn exact_values(&self) -> Option<&[String]> {
        (!self.is_pattern && !self.facet.is_closed()).then_some(&self.values)
    }

    /// A text that it does not name is as good as none, unless it names that.
    pub fn properties(&self) -> Option<WantedProperties> {
        let (filter, names_none) = (self.clone(), self.names(NONE));
        self.facet.properties(Arc::new(move |text| names_none || filter.names(text)))
    }

    /// Whether it keeps some rows of a visit and not others.
    pub fn picks_rows(&self) -> bool {
        self.facet.is_of_a_row() && !self.is_deed
    }

    pub fn is_conversion(&self) -> bool {
        self.facet.is_conversion() || self.is_deed
    }
}

/// Whether the text began with the prefix, which it then no longer has.
fn take_prefix(text: &mut &str, prefix: &str) -> bool {
    let Some(rest) = text.strip_prefix(prefix) else { return false };
    *text = rest;
    true
}

/// A URL stands for its host.
fn typed_host(typed: &str) -> String {
    host_of(typed).map_or_else(|| typed.to_lowercase(), |host| normalize::referrer(&host))
}

/// No row can have any other value, and a count of 0 would pass for an answer.
fn check_closed(facet: &Facet, value: &str) -> Result<(), String> {
    let known: Vec<&str> = match facet {
        Facet::Stored(Dimension::Browser) => agent::browsers(),
        Facet::Stored(Dimension::Os) => agent::systems(),
        Facet::Stored(Dimension::Device) => agent::devices(),
        Facet::Channel => Channel::ALL.map(Channel::name).into(),
        _ if value.len() == 2 => return Ok(()),
        _ => return Err(format!("has {:?}, but a country is a code of two letters, such as DE", truncate(value, 80))),
    };
    if known.iter().any(|name| name.eq_ignore_ascii_case(value)) {
        return Ok(());
    }
    Err(format!("has {:?}, which is none of {}", truncate(value, 80), known.join(", ")))
}
