//! The names of top lists.

use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::error::{Code, Result};
use crate::ledger::Series;
use crate::record::Dimension;
use crate::series;
use crate::text::truncate;

pub const ARTICLE: &str = "article";

/// Stands for the name of a top list in the OpenAPI document.
pub struct RankedName;

impl ToSchema for RankedName {}

impl PartialSchema for RankedName {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(ranked_names())).into()
    }
}

pub fn ranked_names() -> Vec<&'static str> {
    Dimension::ranked().map(Dimension::name).chain([ARTICLE]).collect()
}

/// The series behind a top list. Articles are ranked like any dimension.
pub fn ranked_series(name: &str) -> Result<Series> {
    if name == ARTICLE {
        return Ok(series::ARTICLES);
    }
    Dimension::ranked().find(|dimension| dimension.name() == name).map(series::top_list).ok_or_else(|| {
        let known = ranked_names().join(", ");
        Code::UnknownDimension
            .because(format!("there is no dimension {:?}, only {known}; `/stats/query` has more", truncate(name, 80)))
    })
}

/// The API's names for a series' count and its distinct count.
pub fn figure_names(series: Series) -> [&'static str; 2] {
    match series {
        series::ARTICLES => ["pv", "views"],
        series::EVENTS => ["count", "uv"],
        _ => ["pv", "uv"],
    }
}
