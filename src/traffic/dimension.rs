use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::engine::Series;
use crate::error::{Code, Result};
use crate::text::cut;

/// What a top list can rank hits by. The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    Page = 0,
    Referrer = 1,
    UtmSource = 2,
    UtmMedium = 3,
    UtmCampaign = 4,
    Browser = 5,
    Os = 6,
    Device = 7,
    Country = 8,
}

const NAMES: [(&str, Dimension); 9] = [
    ("page", Dimension::Page),
    ("referrer", Dimension::Referrer),
    ("utm_source", Dimension::UtmSource),
    ("utm_medium", Dimension::UtmMedium),
    ("utm_campaign", Dimension::UtmCampaign),
    ("browser", Dimension::Browser),
    ("os", Dimension::Os),
    ("device", Dimension::Device),
    ("country", Dimension::Country),
];

impl Dimension {
    pub const UTM: [Self; 3] = [Self::UtmSource, Self::UtmMedium, Self::UtmCampaign];

    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }

    pub fn series(self) -> Series {
        Series::dimension(self as i16)
    }

    /// Whether callers choose its values, so that there is no end to them.
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Browser | Self::Os | Self::Device | Self::Country)
    }
}

/// Stands for the name of a top list in the OpenAPI document.
pub struct RankedName;

impl ToSchema for RankedName {}

impl PartialSchema for RankedName {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(ranked_names())).into()
    }
}

fn ranked_names() -> Vec<&'static str> {
    NAMES.iter().map(|(name, _)| *name).chain(["article"]).collect()
}

/// The series behind a top list. Articles are ranked like any dimension.
pub fn ranked_series(name: &str) -> Result<Series> {
    if name == "article" {
        return Ok(Series::ARTICLES);
    }
    NAMES.iter().find(|(known, _)| *known == name).map(|(_, dimension)| dimension.series()).ok_or_else(|| {
        let known = ranked_names().join(", ");
        Code::UnknownDimension.because(format!("there is no dimension {:?}, only {known}", cut(name, 80)))
    })
}
