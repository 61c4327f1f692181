//! The fields that an answer about traffic starts with.

use std::ops::Not;

use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::sites::Site;

#[derive(Serialize, ToSchema)]
pub struct Heading {
    site: String,
    timezone: &'static str,
    /// True if the answer's visitors, addresses and readers are estimates, and absent otherwise. Page views and events
    /// are exact either way. The header `Hitmeter-Estimated: true` says the same, also for CSV.
    #[serde(skip_serializing_if = "Not::not")]
    #[schema(required = false)]
    estimated: bool,
}

impl Heading {
    pub fn exact(site: &Site) -> Self {
        Self { site: site.name.clone(), timezone: site.zone().name(), estimated: false }
    }

    /// The response must also go through [`mark_estimated`](crate::http::csv::mark_estimated).
    pub fn estimated(site: &Site) -> Self {
        Self { estimated: true, ..Self::exact(site) }
    }
}
