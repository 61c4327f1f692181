//! The most read articles, for a list on the site's own pages.

use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::rankings::{MAX_POPULAR, PopularArticle, most_read};
use crate::access::Action;
use crate::error::Result;
use crate::http::csv::mark_estimated;
use crate::http::{BoundedInt, Call, Routes, SiteParameter};

pub fn popular_routes() -> Routes {
    Routes::new().routes(routes!(popular))
}

type Days = BoundedInt<1, 366>;
type Articles = BoundedInt<1, { MAX_POPULAR as u32 }>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PopularParameters {
    /// Today and those before it. Defaults to 7.
    #[param(inline)]
    days: Option<Days>,
    /// Defaults to 10.
    #[param(inline)]
    limit: Option<Articles>,
}

#[derive(Serialize, ToSchema)]
struct PopularList<'a> {
    articles: &'a [PopularArticle],
}

/// The most read articles of the last days
///
/// It needs the site's setting `popular`, and may be a minute old.
#[utoipa::path(get, path = "/popular", tag = "Articles",
    params(SiteParameter, PopularParameters),
    responses((status = 200, description = "By falling views, without their bases", body = PopularList)))]
async fn popular(call: Call) -> Result<Response> {
    let query = call.query();
    let site = call.site(&query, Action::ReadPopularArticles).await?;
    let PopularParameters { days, limit } = query.read()?;
    let (days, limit) = (days.map_or(7, |days| days.0), limit.map_or(10, |limit| limit.0 as usize));
    let ranking = most_read(&call.app.ledger, site.reference(), call.caller(), days).await?;
    Ok(mark_estimated(Json(PopularList { articles: &ranking[..limit.min(ranking.len())] })))
}
