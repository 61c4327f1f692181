use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::time::timeout;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::{Answer, Row, answer, header};
use super::funnel::Funnel;
use super::parameters::{RowFilters, VisitFilters};
use super::passes::in_passes;
use super::query::Query;
use crate::catalog::sites::Site;
use crate::engine::detail::Detail;
use crate::error::{Code, Error, Result};
use crate::http::csv::{self, Format};
use crate::http::openapi::{FormatParameter, ListParameters, RangeParameters, SiteParameter};
use crate::http::{Call, Need, Routes};
use crate::time::Range;
use crate::turns::Caller;

/// Callers without a key have one turn together, so none may keep it for long.
const TIME_WITHOUT_KEY: Duration = Duration::from_secs(10);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(query)).routes(routes!(funnel))
}

#[derive(Serialize, ToSchema)]
struct QueryAnswer {
    site: String,
    timezone: &'static str,
    /// The metrics over all groups, on this page or not, and whatever `search` finds.
    #[schema(value_type = Object, example = json!({"pv": 90, "uv": 41}))]
    total: Row,
    /// Each has `start` if there is a `step`, a field for each dimension of `by`, and the metrics.
    #[schema(value_type = Vec<Object>, example = json!([{"source": "Google", "pv": 90, "uv": 41}]))]
    rows: Vec<Row>,
    /// Whether rows follow.
    more: bool,
    /// On all pages, if `total_rows=true` asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    total_rows: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct FunnelAnswer {
    site: String,
    timezone: &'static str,
    stages: Vec<Stage>,
}

#[derive(Serialize, ToSchema)]
struct Stage {
    stage: String,
    /// The visitors who reach it.
    uv: u64,
}

/// Exact metrics by any dimensions, with any filters
///
/// Different filters must all hold. An unknown parameter is refused, except `_`.
#[utoipa::path(get, path = "/stats/query", tag = "Stats", security(("key" = ["read"]), ()),
    extensions(("x-strict" = json!(true))),
    params(
        SiteParameter, RangeParameters,
        ("metrics" = Option<String>, Query, explode, description = "With commas between: `pv` and `uv` (the default), `events`, `visits`, `bounce_rate`, `visit_duration`, `views_per_visit`, `value`, `conversion_rate`"),
        ("by" = Option<String>, Query, explode, description = "Up to three dimensions, with commas between: any that can be filtered"),
        ("step" = Option<String>, Query, description = "`hour`, `day`, `week` or `month`; adds `start` to rows"),
        ("sort" = Option<String>, Query, description = "A metric, largest first"),
        ("limit" = Option<String>, Query, description = "Up to 10,000, or for CSV `all`. Defaults to 100"),
        ("offset" = Option<u32>, Query), ListParameters,
        FormatParameter, RowFilters, VisitFilters),
    responses((status = 200, description = "One page of rows", content((QueryAnswer = "application/json"), (String = "text/csv")))))]
async fn query(call: Call) -> Result<Response> {
    let (site, parameters) = (current_site(&call).await?, call.query());
    let format = Format::of(&parameters)?;
    let (query, view) = Query::read(&parameters, &site, call.app.clock.seconds())?;
    if query.is_private() {
        require_read_key(&call, &site)?;
    }
    let (header, is_grouped) = (header(&query, &view), query.is_grouped());
    let mut detail = detail_of(&call, &site, query.criteria.range).await?;
    let Answer { total, rows, more, total_rows } = in_time(&call, answer(query, view, &mut detail)).await?;
    if format == Format::Json {
        let (site, timezone) = (site.name.clone(), site.zone().name());
        return Ok(Json(QueryAnswer { site, timezone, total, rows, more, total_rows }).into_response());
    }
    let rows = if is_grouped { rows } else { vec![total] };
    let lines = std::iter::once(header).chain(rows.into_iter().map(Row::into_cells));
    Ok(csv::download("query", detail.compute(|| csv::encode_as_given(lines)).await?.into()))
}

/// How many visitors get through some stages, in order
///
/// A visitor may take any number of visits, with other rows between. An unknown parameter is refused, except `_`.
#[utoipa::path(get, path = "/stats/funnel", tag = "Stats", security(("key" = ["read"]), ()),
    extensions(("x-strict" = json!(true))),
    params(
        SiteParameter, RangeParameters,
        ("stage" = Option<Vec<String>>, Query, description = "2 to 8 of `page:PATTERN`, `event:NAME` or `goal:NAME`"),
        ("funnel" = Option<String>, Query, description = "In place of `stage`: the name of one of the site's `funnels`"),
        ("within" = Option<u32>, Query, description = "The most seconds from the first stage to any other"),
        FormatParameter, VisitFilters),
    responses((status = 200, description = "The stages, in order", content((FunnelAnswer = "application/json"), (String = "text/csv")))))]
async fn funnel(call: Call) -> Result<Response> {
    let (site, parameters) = (current_site(&call).await?, call.query());
    let format = Format::of(&parameters)?;
    let funnel = Funnel::read(&parameters, &site, call.app.clock.seconds())?;
    if funnel.criteria.is_private() {
        require_read_key(&call, &site)?;
    }
    let names: Vec<String> = funnel.stages.iter().map(|stage| stage.name.clone()).collect();
    let mut detail = detail_of(&call, &site, funnel.criteria.range).await?;
    let reach = in_time(&call, in_passes(&mut detail, funnel)).await?;
    let stages = names.into_iter().zip(reach).map(|(stage, uv)| Stage { stage, uv }).collect();
    let answer = FunnelAnswer { site: site.name.clone(), timezone: site.zone().name(), stages };
    let rows = answer.stages.iter().map(|Stage { stage, uv }| [stage.clone(), uv.to_string()]);
    format.answer(&answer, "funnel", ["stage", "uv"], rows)
}

/// Goals and retention decide the answer, so a change on another replica must be known here.
async fn current_site(call: &Call) -> Result<Arc<Site>> {
    call.app.catalog.refresh().await?;
    call.site(&call.query(), Need::Stats).await
}

fn require_read_key(call: &Call, site: &Site) -> Result<()> {
    let explain = |error: Error| Error { message: format!("`prop` and `value` are never public: {error}"), ..error };
    call.known_site(Some(&site.name), Need::Read).map(drop).map_err(explain)
}

async fn detail_of(call: &Call, site: &Site, range: Range) -> Result<Detail> {
    let first_kept = site.settings.first_detail_date(call.app.clock.seconds());
    call.app.engine.detail(site.reference(), call.caller(), range, first_kept).await
}

async fn in_time<T>(call: &Call, work: impl Future<Output = Result<T>>) -> Result<T> {
    if call.caller() == Caller::Keyed {
        return work.await;
    }
    timeout(TIME_WITHOUT_KEY, work).await.map_err(|_| {
        Code::QueryTooLarge
            .because(format!("without a key a query may take {TIME_WITHOUT_KEY:?}: ask for a shorter range"))
    })?
}
