//! A short way around the router for the requests that pages send with every view.
//!
//! They reach the same handlers, and get the same headers. The router knows these routes too, for
//! their other methods and for the OpenAPI document.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};

use crate::articles::{get_view, post_view};
use crate::compat::busuanzi::busuanzi;
use crate::compat::plausible::plausible_event;
use crate::error::Result;
use crate::http::{App, Call};
use crate::traffic::{post_event, post_hit};

#[derive(Clone, Copy)]
pub enum Beacon {
    Hit,
    Event,
    View,
    Total,
    Busuanzi,
    Plausible,
}

impl Beacon {
    pub fn of(request: &Request) -> Option<Self> {
        let path = request.uri().path();
        let names_article = path.strip_prefix("/view/").is_some_and(|article| !article.is_empty());
        match (request.method(), path) {
            (&Method::POST, "/hit") => Some(Self::Hit),
            (&Method::POST, "/event") => Some(Self::Event),
            (&Method::POST, _) if names_article => Some(Self::View),
            (&Method::GET, _) if names_article => Some(Self::Total),
            (&Method::GET, "/busuanzi") => Some(Self::Busuanzi),
            (&Method::POST, "/api/event") => Some(Self::Plausible),
            _ => None,
        }
    }

    pub async fn answer(self, app: &Arc<App>, peer: SocketAddr, request: Request) -> Response {
        let origin = request.headers().get(header::ORIGIN).cloned();
        let mut response = self.handle(app, peer, request).await.into_response();
        let headers = response.headers_mut();
        headers.insert(header::VARY, HeaderValue::from_static("origin"));
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after"));
        if let Some(origin) = origin {
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        }
        response
    }

    async fn handle(self, app: &Arc<App>, peer: SocketAddr, request: Request) -> Result<Response> {
        let call = Call::admit(app, peer, self.template().into(), request).await?;
        match self {
            Self::Hit => Ok(post_hit(call).await?.into_response()),
            Self::Event => Ok(post_event(call).await?.into_response()),
            Self::View => post_view(call).await,
            Self::Total => get_view(call).await,
            Self::Busuanzi => busuanzi(call).await,
            Self::Plausible => plausible_event(call).await,
        }
    }

    fn template(self) -> &'static str {
        match self {
            Self::Hit => "/hit",
            Self::Event => "/event",
            Self::View | Self::Total => "/view/{*article_id}",
            Self::Busuanzi => "/busuanzi",
            Self::Plausible => "/api/event",
        }
    }
}
