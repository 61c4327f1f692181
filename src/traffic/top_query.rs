//! Which rows of a top list a request asks for.

use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::engine::{Series, TopOrder, TopPage, TopSelection};
use crate::error::{Error, Result};
use crate::http::Fields;
use crate::http::csv::Format;
use crate::time::Range;

/// The values of `sort` that ask for the default.
pub const PV_SORTS: [&str; 3] = ["pv", "-pv", "desc"];
const MAX_LIMIT: u32 = 10_000;
/// An answer is made in memory, so even `limit=all` has an end.
const MAX_ALL: u32 = 100_000;
/// Ranking by views holds the rows before the offset in memory too.
const MAX_OFFSET: u32 = 1_000_000;

pub struct TopQuery {
    pub selection: TopSelection,
    wants_all: bool,
}

impl TopQuery {
    pub fn read(query: &Fields, series: Series, range: Range, format: Format) -> Result<Self> {
        let wants_all = query.parameter("limit").is_some_and(|limit| limit.eq_ignore_ascii_case("all"));
        if wants_all && format != Format::Csv {
            return Err(Error::field("limit", "can be `all` only with `format=csv`: page through JSON with `offset`"));
        }
        let limit = if wants_all { MAX_ALL } else { query.number("limit", 1..=MAX_LIMIT)?.unwrap_or(100) };
        let offset = query.number("offset", 0..=MAX_OFFSET)?.unwrap_or(0);
        let order = order(query, series)?;
        let selection = TopSelection {
            series,
            range,
            order,
            search: query.search()?,
            offset: offset as usize,
            limit: limit as usize,
            has_total_rows: query.switch("total_rows")?,
        };
        Ok(Self { selection, wants_all })
    }

    /// CSV has no place for `more`, so a part of the list would pass for all of it.
    pub fn refuse_if_cut(&self, page: &TopPage) -> Result<()> {
        if self.wants_all && page.more {
            let advice = "ask for a shorter range, or page with a number and `offset`";
            return Err(Error::field("limit", format!("is `all`, which is more than {MAX_ALL} rows here: {advice}")));
        }
        Ok(())
    }
}

fn order(query: &Fields, series: Series) -> Result<TopOrder> {
    match query.parameter("sort").unwrap_or("pv").to_ascii_lowercase().as_str() {
        sort if PV_SORTS.contains(&sort) => Ok(TopOrder::PageViews),
        "views" | "-views" if series == Series::ARTICLES => Ok(TopOrder::Views),
        "count" | "-count" if series == Series::EVENTS => Ok(TopOrder::PageViews),
        _ => Err(Error::field("sort", "must be `pv`, for articles `views`, or for events `count`")),
    }
}

/// Stands for `limit` in the OpenAPI document.
pub struct RowLimit;

impl ToSchema for RowLimit {}

impl PartialSchema for RowLimit {
    fn schema() -> RefOr<Schema> {
        let number = ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(1)).maximum(Some(MAX_LIMIT));
        let all = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(["all"]));
        Schema::OneOf(OneOfBuilder::new().item(number).item(all).build()).into()
    }
}
