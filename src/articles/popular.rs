//! The most read articles, for a list on the site's own pages.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::engine::{MOST_POPULAR, PopularArticle};
use crate::error::{Code, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Need, Routes};

pub fn popular_routes() -> Routes {
    Routes::new().routes(routes!(popular))
}

#[derive(Serialize, ToSchema)]
struct PopularList<'a> {
    articles: &'a [PopularArticle],
}

/// The most read articles of the last days
///
/// It needs the site's setting `popular`, and may be a minute old.
#[utoipa::path(get, path = "/popular", tag = "Articles",
    extensions(("x-implied" = json!({"sort": ["views", "-views", "desc"]}))),
    params(SiteParameter,
        ("days" = Option<u32>, Query, description = "Today and those before it; defaults to 7", minimum = 1, maximum = 366),
        ("limit" = Option<u32>, Query, description = "Defaults to 10", minimum = 1, maximum = 100)),
    responses((status = 200, description = "By falling views, without their bases", body = PopularList)))]
async fn popular(call: Call) -> Result<Response> {
    let query = call.query();
    let site = call.site(&query, Need::Nothing).await?;
    if !site.settings.popular {
        return Err(Code::Forbidden.because(format!(
            "site {:?} needs `popular: true`, which shows its most read articles to anyone",
            site.name
        )));
    }
    let days = query.number("days", 1..=366)?.unwrap_or(7);
    let limit = query.number("limit", 1..=MOST_POPULAR as u32)?.unwrap_or(10) as usize;
    let ranking = call.app.engine.popular(site.reference(), call.caller(), days).await?;
    Ok(Json(PopularList { articles: &ranking[..limit.min(ranking.len())] }).into_response())
}
