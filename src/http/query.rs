//! The parameters that many routes share.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{BoundedInt, Form};
use crate::error::{Error, Result};
use crate::normalize::Search;
use crate::text;
use crate::time::RangeRequest;

/// The number of rows in a page.
pub type Limit = BoundedInt<1, 10_000>;
pub type Offset = BoundedInt<0, { u32::MAX }>;

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub struct SiteParameter<'a> {
    /// Defaults to the key's site if the key has just one, and otherwise to `default`.
    pub site: Option<&'a str>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ConfirmParameter {
    /// Confirms a change that deletes data by keeping fewer days. Without it, the answer is 409 and says what would go.
    #[serde(default)]
    pub confirm: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RangeParameters<'a> {
    /// A date in the site's zone, or a time. Defaults to today.
    from: Option<&'a str>,
    /// A date, which is included, or a time, which is not.
    to: Option<&'a str>,
    /// One day, in place of `from` and `to`.
    date: Option<&'a str>,
}

impl<'a> RangeParameters<'a> {
    pub fn of(query: &'a Form) -> Result<RangeRequest<'a>> {
        let Self { from, to, date } = query.read()?;
        Ok(RangeRequest { from, to, date })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListParameters<'a> {
    /// Keeps the rows that have this text, of up to 1,024 bytes, in a value by which they are grouped. Letter case is
    /// ignored, and no character is special.
    search: Option<&'a str>,
    /// Adds the number of rows on all pages.
    #[serde(default)]
    pub total_rows: bool,
}

impl ListParameters<'_> {
    pub fn search(&self) -> Result<Option<Search>> {
        Ok(Search::of(text::validate("search", self.search.unwrap_or_default(), Search::BYTES)?))
    }

    /// Like [`Self::search`], for a route whose rows have names only when they are grouped `by` something.
    pub fn search_among<T>(&self, by: &[T]) -> Result<Option<Search>> {
        let search = self.search()?;
        if search.is_some() && by.is_empty() {
            return Err(Error::field("search", "looks among the values of `by`, which is not given"));
        }
        Ok(search)
    }
}
