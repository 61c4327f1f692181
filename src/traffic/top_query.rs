//! Parses and validates a request for a top list.

use serde::Deserialize;
use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::top_lists::{TopOrder, TopPage, TopSelection};
use crate::error::{Code, Error, Result};
use crate::http::csv::Format;
use crate::http::{BoundedInt, Form, Limit, ListParameters, RangeParameters};
use crate::ledger::Series;
use crate::series;
use crate::time::Zone;

/// The most rows for `limit=all`, because an answer is built in memory.
const MAX_ROWS: u32 = 100_000;
/// Bounded because ranking by views also holds the rows before the offset in memory.
type Offset = BoundedInt<0, 1_000_000>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TopParameters<'a> {
    /// `pv` (the default), for articles `views`, or for events `count`.
    #[param(inline)]
    sort: Option<Sort>,
    /// Up to 10,000, and 100 by default. CSV also takes `all`, for which a list of over 100,000 rows is 400.
    #[param(inline, value_type = Option<RowLimit>)]
    limit: Option<&'a str>,
    /// Rows to skip.
    #[param(inline)]
    offset: Option<Offset>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    Pv,
    Views,
    Count,
}

pub struct TopQuery {
    pub selection: TopSelection,
    wants_all: bool,
}

impl TopQuery {
    pub fn read(query: &Form, series: Series, zone: Zone, now: i64) -> Result<Self> {
        let range = RangeParameters::of(query)?.whole_days(zone, now).map_err(|error| match error.code {
            Code::InvalidRange => error.code.because(format!("{error}. `/stats/query` takes any times")),
            _ => error,
        })?;
        let (TopParameters { sort, limit, offset }, list) = (query.read()?, query.read::<ListParameters>()?);
        let wants_all = limit.is_some_and(|limit| limit.eq_ignore_ascii_case("all"));
        if wants_all && Format::of(query)? != Format::Csv {
            return Err(Error::field("limit", "can be `all` only with `format=csv`: page through JSON with `offset`"));
        }
        let limit = match limit {
            None => 100,
            Some(_) if wants_all => MAX_ROWS,
            Some(limit) => Limit::parse(limit).map_err(|cause| Error::field("limit", cause))?.0,
        };
        let selection = TopSelection {
            series,
            range,
            order: order(sort.unwrap_or(Sort::Pv), series)?,
            search: list.search()?,
            offset: offset.map_or(0, |offset| offset.0 as usize),
            limit: limit as usize,
            has_total_rows: list.total_rows,
        };
        Ok(Self { selection, wants_all })
    }

    /// Refuses `limit=all` for a list that is too long. A CSV has no `more`, so a cut list would pass for a whole one.
    pub fn refuse_if_cut(&self, page: &TopPage) -> Result<()> {
        if self.wants_all && page.more {
            let advice = "ask for a shorter range, or page with a number and `offset`";
            return Err(Error::field("limit", format!("is `all`, which is more than {MAX_ROWS} rows here: {advice}")));
        }
        Ok(())
    }
}

fn order(sort: Sort, series: Series) -> Result<TopOrder> {
    match sort {
        Sort::Pv => Ok(TopOrder::PageViews),
        Sort::Views if series == series::ARTICLES => Ok(TopOrder::Views),
        Sort::Count if series == series::EVENTS => Ok(TopOrder::PageViews),
        _ => Err(Error::field("sort", "must be `pv`, for articles `views`, or for events `count`")),
    }
}

/// Stands for `limit` in the OpenAPI document.
struct RowLimit;

impl ToSchema for RowLimit {}

impl PartialSchema for RowLimit {
    fn schema() -> RefOr<Schema> {
        let all = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(["all"]));
        Schema::OneOf(OneOfBuilder::new().item(Limit::schema()).item(all).build()).into()
    }
}
