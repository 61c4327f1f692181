//! Tells a read key which sites and counters it may read. A dashboard that has only a key starts here.

use std::collections::BTreeMap;

use axum::Json;
use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::{Action, Resource, authorize};
use crate::catalog::sites::NamedDefinition;
use crate::error::Result;
use crate::http::{Call, Routes};
use crate::time::date_of;

pub fn own_key_routes() -> Routes {
    Routes::new().routes(routes!(own_key))
}

#[derive(Serialize, ToSchema)]
struct OwnKey {
    /// If there are any, the key sees only the counts that have them.
    labels: Option<BTreeMap<String, String>>,
    sites: Vec<OpenSite>,
}

#[derive(Serialize, ToSchema)]
struct OpenSite {
    site: String,
    timezone: &'static str,
    today: NaiveDate,
    /// Those that the key may read.
    counters: Vec<NamedDefinition>,
}

/// The sites and counters that the caller's key opens
#[utoipa::path(get, path = "/key", tag = "Stats", security(("key" = ["read"])),
    responses((status = 200, description = "Sites by name", body = OwnKey)))]
async fn own_key(call: Call) -> Result<Json<OwnKey>> {
    call.require(Action::ReadCounts)?;
    let now = call.app.clock.seconds();
    let sites = call.app.catalog.sites().into_iter().filter(|site| call.may(Action::ReadCounts, site)).map(|site| {
        let is_readable = |name| authorize(&call.principal, Action::ReadCounts, Resource::Counter(&site, name)).is_ok();
        OpenSite {
            site: site.name.clone(),
            timezone: site.zone().name(),
            today: date_of(now, site.zone()),
            counters: site.counters.iter().filter(|counter| is_readable(&counter.name)).map(Into::into).collect(),
        }
    });
    Ok(Json(OwnKey { labels: call.principal.bound_labels().cloned(), sites: sites.collect() }))
}
