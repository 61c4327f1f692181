//! The names of top lists.

use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::engine::{Dimension, Series};
use crate::error::{Code, Result};
use crate::text::cut;

/// Stands for the name of a top list in the OpenAPI document.
pub struct RankedName;

impl ToSchema for RankedName {}

impl PartialSchema for RankedName {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(ranked_names())).into()
    }
}

fn ranked_names() -> Vec<&'static str> {
    Dimension::RANKED.into_iter().map(Dimension::name).chain(["article"]).collect()
}

/// The series behind a top list. Articles are ranked like any dimension.
pub fn ranked_series(name: &str) -> Result<Series> {
    if name == "article" {
        return Ok(Series::ARTICLES);
    }
    Dimension::RANKED.into_iter().find(|dimension| dimension.name() == name).map(Dimension::series).ok_or_else(|| {
        let known = ranked_names().join(", ");
        Code::UnknownDimension.because(format!("there is no dimension {:?}, only {known}", cut(name, 80)))
    })
}
