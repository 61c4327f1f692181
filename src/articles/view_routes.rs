//! Routes that count article views and read articles' totals.

use std::borrow::Cow;

use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::cache::Totals;
use super::totals::{count_view, totals_of};
use super::{article_id, read_view};
use crate::access::Action;
use crate::catalog::sites::Site;
use crate::channel;
use crate::error::{Code, Error, Result};
use crate::http::csv::mark_estimated;
use crate::http::openapi::body_schema;
use crate::http::{Call, Form, Items, Routes, SiteParameter};
use crate::intake::{
    ArrivalFields, BatchAnswer, IdempotencyKey, Intake, SenderFields, WriteParameters, beacon_answer, refuse_conflict,
};
use crate::ledger::Status;

const MAX_IDS: usize = 200;

pub fn view_routes() -> Routes {
    Routes::new().routes(routes!(post_view, get_view)).routes(routes!(get_views, post_views))
}

#[derive(Deserialize, ToSchema)]
struct ArticleField<'a> {
    /// As it is, with no percent-encoding.
    article_id: &'a str,
}

body_schema!(ViewFields: SenderFields, ArrivalFields, SiteParameter);
body_schema!(BatchViewFields: ArticleField, SenderFields, ArrivalFields, SiteParameter);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ArticleIds<'a> {
    /// Once for each article.
    #[serde(default, borrow)]
    #[param(required = true)]
    id: Vec<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct ViewAnswer<'a> {
    status: Status,
    article_id: &'a str,
    /// Null while a store that the total needs is away.
    views: Option<i64>,
    pv: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Article<'a> {
    article_id: Cow<'a, str>,
    /// Its base, plus an estimate of each day's distinct readers.
    views: i64,
    pv: i64,
}

#[derive(Serialize, ToSchema)]
struct ArticleList<'a> {
    articles: Vec<Article<'a>>,
}

/// Count a view of an article
///
/// It is not a page view of the site.
#[utoipa::path(post, path = "/view/{*article_id}", tag = "Writing", security((), ("key" = ["write"])),
    params(("article_id" = String, Path, description = "Any text of up to 512 bytes; inner slashes are kept"),
        SiteParameter, WriteParameters, IdempotencyKey),
    request_body = Option<ViewFields>, responses(
        (status = 200, description = "Counted, or why not; the totals include this view", body = ViewAnswer),
        (status = 202, description = "Queued while Redis is away", body = ViewAnswer)))]
pub async fn post_view(call: Call) -> Result<Response> {
    let id = call.path_parameter();
    // A bad id fails while the event is read, so that it is counted as `rejected`.
    let article = article_id(&id);
    let event = |site: &Site, form: &Form| read_view(&call, site, form, article.as_ref().map_err(Error::clone)?, None);
    let intake = Intake { call: &call, action: Action::SendBeacon, channel: |_: &Site| Ok(channel::VIEWS), event };
    let (site, view) = intake.read_one(&call.event_body().await?).await?;
    let (article_id, cap) = (&article?, site.settings.max_new_articles_per_day);
    let (status, totals) = count_view(&call.app.ledger, site.reference(), cap, article_id, view, None).await?;
    refuse_conflict(status)?;
    let answer =
        ViewAnswer { status, article_id, views: totals.map(|totals| totals.views), pv: totals.map(|totals| totals.pv) };
    let body = serde_json::to_vec(&answer).map_err(Error::internal)?;
    Ok(mark_estimated(beacon_answer(status, "application/json", body)))
}

/// An article's totals; counts nothing
#[utoipa::path(get, path = "/view/{*article_id}", tag = "Articles", params(("article_id" = String, Path), SiteParameter),
    responses((status = 200, description = "Zeros for an unseen id", body = Article)))]
pub async fn get_view(call: Call) -> Result<Response> {
    Ok(mark_estimated(Json(&read_totals(&call, [&*call.path_parameter()]).await?[0])))
}

/// The totals of up to 200 articles
#[utoipa::path(get, path = "/views", tag = "Articles",
    params(ArticleIds, SiteParameter),
    responses((status = 200, description = "In the order asked", body = ArticleList)))]
async fn get_views(call: Call) -> Result<Response> {
    let query = call.query();
    let ids = query.read::<ArticleIds>()?.id;
    match ids.len() {
        0 => Err(Error::field("id", "is missing: give it once for each article")),
        _ if ids.contains(&"") => Err(Error::field("id", "is empty")),
        1..=MAX_IDS => Ok(mark_estimated(Json(ArticleList { articles: read_totals(&call, ids).await? }))),
        _ => Err(Code::InvalidField.because(format!("`id` is given {} times; the limit is {MAX_IDS}", ids.len()))),
    }
}

/// Count up to 10,000 views
///
/// The body is a JSON array or JSON Lines. A bad item never spoils the others. A view of an article is not a page view
/// of the site.
#[utoipa::path(post, path = "/views", tag = "Writing", security(("key" = ["write"])),
    params(SiteParameter, WriteParameters, IdempotencyKey),
    request_body = Vec<BatchViewFields>, responses(
        (status = 200, description = "The number of items with each status", body = BatchAnswer),
        (status = 202, description = "Some are queued while Redis is away", body = BatchAnswer)))]
async fn post_views(call: Call) -> Result<BatchAnswer> {
    call.require(Action::Write)?;
    let event = |site: &Site, form: &Form| {
        read_view(&call, site, form, &article_id(form.read::<ArticleField>()?.article_id)?, None)
    };
    let intake = Intake { call: &call, action: Action::Write, channel: |_: &Site| Ok(channel::VIEWS), event };
    let upload = call.batch_body().await?;
    intake.accept_batch(Items::split(&upload.bytes)?.into_vec()).await
}

async fn read_totals<'a>(call: &Call, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<Article<'a>>> {
    let ids = ids.into_iter().map(article_id).collect::<Result<Vec<_>>>()?;
    let site = call.site(&call.query(), Action::ReadArticleTotals).await?;
    let articles: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
    let totals = totals_of(&call.app.ledger, site.reference(), call.caller(), &articles).await?;
    Ok(ids
        .into_iter()
        .zip(totals)
        .map(|(article_id, Totals { views, pv })| Article { article_id, views, pv })
        .collect())
}
