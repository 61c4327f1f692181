//! An article's total as an image. It holds no text of the caller's, only a number.

use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;

use super::access::open_totals;
use super::{article_id, read_view};
use crate::engine::Totals;
use crate::error::{Error, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Fields, Need, Routes};
use crate::intake::status_code;

const LABEL_WIDTH: usize = 44;

pub fn badge_routes() -> Routes {
    Routes::new().routes(routes!(get_badge))
}

/// An article's views as an image
#[utoipa::path(get, path = "/badge/{*article_id}", tag = "Articles",
    params(("article_id" = String, Path), SiteParameter,
        ("count" = Option<bool>, Query, description = "Counts a view first, as `POST /view` does"),
        ("value" = Option<String>, Query, description = "`views` (the default) or `pv`")),
    responses(
        (status = 200, description = "An SVG badge; with `count`, the status is in `Hitmeter-Status`", body = String,
            content_type = "image/svg+xml"),
        (status = 202, description = "The same with no number, queued while Redis is away", body = String,
            content_type = "image/svg+xml")))]
async fn get_badge(call: Call) -> Result<Response> {
    let (query, id, engine) = (call.query(), call.subject(), &call.app.engine);
    let article: &str = &article_id(&id)?;
    let figure: fn(Totals) -> i64 = match query.parameter("value").map(str::to_ascii_lowercase).as_deref() {
        None | Some("views") => |totals| totals.views,
        Some("pv") => |totals| totals.pv,
        Some(_) => return Err(Error::field("value", "must be views or pv")),
    };
    // Link checkers send HEAD, and see no page.
    if !wants_count(&query)? || call.method == Method::HEAD {
        let site = open_totals(&call, call.site(&query, Need::Nothing).await?)?;
        let totals = engine.total_of(site.reference(), call.caller(), article).await?;
        return Ok(image(Some(figure(totals))).into_response());
    }
    let site = call.app.with_todays_key(call.site(&query, Need::Beacon).await?).await;
    // All readers load one URL, so nothing in it can be about one of them.
    let view = read_view(&call, &site, &Fields::default(), article, None)?;
    let cap = site.settings.max_new_articles_per_day;
    let (status, totals) = engine.count_view(site.reference(), cap, article, view, None).await?;
    Ok((status_code(status), [("hitmeter-status", status.name())], image(totals.map(figure))).into_response())
}

/// Other services' badges take a number there, which has always been ignored here.
fn wants_count(query: &Fields) -> Result<bool> {
    let is_number = query.parameter("count").is_some_and(|count| count != "1" && count.parse::<u64>().is_ok());
    Ok(!is_number && query.switch("count")?)
}

fn image(views: Option<i64>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "image/svg+xml"), (header::CONTENT_SECURITY_POLICY, "default-src 'none'")], svg(views))
}

/// It has a dash while the number cannot be had.
fn svg(views: Option<i64>) -> String {
    let digits = views.map_or("-".to_owned(), |views| views.to_string());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let number = groups.join(",");
    let number_width = 12 + 7 * digits.len() + 4 * (groups.len() - 1);
    let (width, middle) = (LABEL_WIDTH + number_width, LABEL_WIDTH + number_width / 2);
    let title = if views == Some(1) { "1 view".into() } else { format!("{digits} views") };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="{title}"><title>{title}</title><clipPath id="round"><rect width="{width}" height="20" rx="3"/></clipPath><g clip-path="url(#round)"><rect width="{LABEL_WIDTH}" height="20" fill="#444c56"/><rect x="{LABEL_WIDTH}" width="{number_width}" height="20" fill="#2563eb"/></g><g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle"><text x="22" y="14">views</text><text x="{middle}" y="14">{number}</text></g></svg>"##
    )
}
