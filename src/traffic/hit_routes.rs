use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::intake;
use crate::catalog::keys::Scope;
use crate::engine::{Channel, Status};
use crate::error::Result;
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Items, Need, Routes};
use crate::intake::{BatchAnswer, EventAnswer, status_code};

/// One transparent pixel.
const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

pub fn hit_routes() -> Routes {
    Routes::new().routes(routes!(post_hit, get_hit)).routes(routes!(post_hits))
}

#[derive(ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what `read_hit` reads")]
pub(super) struct HitFields {
    /// The page, as a full URL or a path. Defaults to the Referer, else to `/`.
    #[schema(example = "/hello")]
    url: Option<String>,
    referrer: Option<String>,
    /// Names the visitor, in place of address and user agent.
    visitor: Option<String>,
    /// Makes a repeat of the event a `duplicate`.
    id: Option<String>,
    /// The visitor's address. Needs a key.
    ip: Option<String>,
    /// The visitor's user agent. Needs a key.
    user_agent: Option<String>,
    /// RFC 3339, or Unix seconds or milliseconds. Needs a key.
    at: Option<String>,
    /// Up to 30 names with text, number or boolean values. In a form or a query, the object as JSON.
    #[schema(value_type = Option<Object>)]
    props: Option<String>,
}

/// Count a page view
///
/// The body is a JSON object under any content type, a form, or empty.
#[utoipa::path(post, path = "/hit", tag = "Writing", security((), ("key" = ["write"])), params(SiteParameter),
    request_body = Option<HitFields>, responses(
        (status = 200, description = "Counted, or why not", body = EventAnswer),
        (status = 202, description = "Queued while Redis is away", body = EventAnswer)))]
pub async fn post_hit(call: Call) -> Result<EventAnswer> {
    intake(&call, Need::Beacon, Channel::Hits).accept_one(&call.event_body().await?).await
}

/// Count a page view from an image tag
#[utoipa::path(get, path = "/hit", tag = "Writing", security((), ("key" = ["write"])), params(SiteParameter, HitFields),
    responses(
        (status = 200, description = "A 1x1 GIF, with the status in `Hitmeter-Status`", content_type = "image/gif"),
        (status = 202, description = "The same, queued while Redis is away", content_type = "image/gif")))]
async fn get_hit(call: Call) -> Result<Response> {
    let image = ([(header::CONTENT_TYPE, "image/gif")], GIF);
    // Link checkers send HEAD, and see no page.
    if call.method == Method::HEAD {
        return Ok(image.into_response());
    }
    let status: Status = intake(&call, Need::Beacon, Channel::Hits).accept_one(&[]).await?.status;
    Ok((status_code(status), [("hitmeter-status", status.name())], image).into_response())
}

/// Count up to 10,000 page views
///
/// The body is a JSON array or JSON Lines. A bad item never spoils the others.
#[utoipa::path(post, path = "/hits", tag = "Writing", security(("key" = ["write"])), params(SiteParameter),
    request_body = Vec<HitFields>, responses(
        (status = 200, description = "The number of items with each status", body = BatchAnswer),
        (status = 202, description = "Some are queued while Redis is away", body = BatchAnswer)))]
async fn post_hits(call: Call) -> Result<BatchAnswer> {
    call.require(Scope::Write)?;
    let upload = call.batch_body().await?;
    intake(&call, Need::Write, Channel::Hits).accept_batch(Items::split(&upload.bytes)?.into_vec()).await
}
