//! A request that has passed the gate, and the check of its parameters.

use std::borrow::Cow;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, MatchedPath, Request};
use axum::http::{HeaderMap, HeaderName, Method, Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{Fields, network_of, parameters, percent_decoded};
use crate::catalog::keys::{Key, Scope};
use crate::catalog::sites::{DEFAULT_SITE, Site};
use crate::error::{Code, Error, Result};
use crate::http::App;
use crate::json::refuse_deep_json;
use crate::turns::{Caller, ClientTag};

const BODY_BYTES: usize = 64 << 10;
const BATCH_BYTES: usize = 16 << 20;
const COMPRESSIONS: [&str; 4] = ["gzip", "deflate", "br", "zstd"];

pub struct Call {
    pub app: Arc<App>,
    pub client: IpAddr,
    pub key: Option<Arc<Key>>,
    pub method: Method,
    template: Option<MatchedPath>,
    uri: Uri,
    headers: HeaderMap,
    /// The lock is never contended: it only lets a call be shared across an await.
    body: Mutex<Body>,
}

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    /// No key, unless the site requires one; but a key that is given must be good for writing.
    Beacon,
    Write,
    /// A read key, unless the site is public.
    Stats,
    Read,
    Admin,
}

impl FromRequest<Arc<App>> for Call {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let peer = parts.extensions.get::<SocketAddr>().ok_or_else(|| Error::internal("a request has no peer"))?;
        let client = app.gate.clients.find(peer.ip(), &parts.headers);
        let key = app.gate.admit(app, client, &parts.headers).await?;
        let call = Self {
            app: app.clone(),
            client,
            key,
            method: parts.method,
            template: parts.extensions.get::<MatchedPath>().cloned(),
            uri: parts.uri,
            headers: parts.headers,
            body: Mutex::new(body),
        };
        parameters::check(&call).await?;
        Ok(call)
    }
}

impl Call {
    pub fn query(&self) -> Fields<'_> {
        Fields::from_query(self.uri.query().unwrap_or_default())
    }

    pub fn caller(&self) -> Caller {
        if self.key.is_some() {
            return Caller::Keyed;
        }
        let hash = self.app.installation.secret.hash(&[b"client", &network_of(self.client).octets()]);
        Caller::Keyless(hash as ClientTag)
    }

    pub fn header(&self, name: HeaderName) -> Option<Cow<'_, str>> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The path as the router knows it, such as `/view/{*article_id}`.
    pub fn template(&self) -> &str {
        self.template.as_ref().map_or("", MatchedPath::as_str)
    }

    /// What the path names, such as a counter or an article, decoded. It is empty where the path is fixed.
    pub fn subject(&self) -> Cow<'_, str> {
        let Some((fixed, parameter)) = self.template().split_once('{') else { return Cow::Borrowed("") };
        let rest = self.uri.path().strip_prefix(fixed).unwrap_or_default();
        let holds_slashes = parameter.starts_with('*');
        percent_decoded(if holds_slashes { rest } else { rest.split('/').next().unwrap_or_default() })
    }

    /// The caller's key, which must have this scope or be an admin's.
    pub fn require(&self, scope: Scope) -> Result<&Key> {
        match self.key.as_deref() {
            Some(key) if key.scope == scope || key.scope == Scope::Admin => Ok(key),
            Some(key) => {
                Err(Code::Forbidden.because(format!("this needs scope {scope}, and the key has scope {}", key.scope)))
            }
            None => Err(Code::KeyRequired
                .because(format!("this needs a key with scope {scope}: send `Authorization: Bearer KEY`"))),
        }
    }

    /// The site that `fields` name, else the key's, else the default one.
    pub async fn site(&self, fields: &Fields<'_>, need: Need) -> Result<Arc<Site>> {
        let name = fields.text("site")?;
        match self.known_site(name.as_deref(), need) {
            // It may have been made on another replica a moment ago.
            Err(error) if error.code == Code::UnknownSite => {
                self.app.catalog.refresh_after_miss().await;
                self.known_site(name.as_deref(), need)
            }
            outcome => outcome,
        }
    }

    pub fn known_site(&self, name: Option<&str>, need: Need) -> Result<Arc<Site>> {
        let keys_site = self.key.as_ref().and_then(|key| key.site.as_deref());
        let name = name.or(keys_site).unwrap_or(DEFAULT_SITE);
        let site = self.app.catalog.site(name);
        let settings = site.as_ref().map(|site| &site.settings);
        let scope = match need {
            Need::Nothing => return site,
            Need::Beacon if self.key.is_none() && !settings.is_ok_and(|site| site.require_key) => return site,
            Need::Stats if settings.map_or(self.key.is_none(), |site| site.public) => return site,
            Need::Beacon | Need::Write => Scope::Write,
            Need::Stats | Need::Read => Scope::Read,
            Need::Admin => Scope::Admin,
        };
        self.require(scope)?;
        match keys_site {
            Some(own) if own != name => Err(Code::Forbidden.because(format!("the key is for site {own:?} only"))),
            _ => site,
        }
    }

    /// Whether the body is known to be no longer than this.
    pub fn body_fits(&self, bytes: usize) -> bool {
        self.body.lock().size_hint().upper().is_some_and(|length| length <= bytes as u64)
    }

    /// The body of one event. A multipart form comes back as an ordinary one.
    pub async fn event_body(&self) -> Result<Bytes> {
        self.as_plain_form(self.body(BODY_BYTES).await?).await
    }

    pub async fn batch_body(&self) -> Result<Bytes> {
        self.as_plain_form(self.body(BATCH_BYTES).await?).await
    }

    /// A JSON object of settings, apart from its `site`. An empty body is an empty object.
    pub async fn object(&self) -> Result<(Option<String>, Map<String, Value>)> {
        let body = self.body(BODY_BYTES).await?;
        refuse_deep_json(&String::from_utf8_lossy(&body))?;
        let mut object: Map<String, Value> = match body.trim_ascii() {
            [] => Map::new(),
            json => serde_json::from_slice(json)
                .map_err(|error| Code::InvalidBody.because(format!("not a JSON object: {error}")))?,
        };
        let site = match object.remove("site") {
            None | Some(Value::Null) => self.query().parameter("site").map(str::to_owned),
            Some(Value::String(site)) => Some(site),
            Some(_) => return Err(Error::field("site", "must be text")),
        };
        Ok((site, object))
    }

    async fn body(&self, limit: usize) -> Result<Bytes> {
        let too_large = || Code::TooLarge.because(format!("the body is larger than {} KiB", limit >> 10));
        if self.header(header::CONTENT_ENCODING).is_some_and(|coding| COMPRESSIONS.contains(&&*coding)) {
            return Err(Code::InvalidBody.because("the body is compressed; send it without a Content-Encoding"));
        }
        let body = std::mem::take(&mut *self.body.lock());
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let deadline = self.app.read_timeout;
        let mut bytes = match timeout(deadline, Limited::new(body, limit).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(error)) => return Err(Code::InvalidBody.because(format!("the body cannot be read: {error}"))),
            Err(_) => {
                return Err(Code::RequestTimeout.because(format!("the body took more than {deadline:?} to arrive")));
            }
        };
        let byte_order_mark = "\u{feff}".as_bytes();
        Ok(if bytes.starts_with(byte_order_mark) { bytes.split_off(byte_order_mark.len()) } else { bytes })
    }

    async fn as_plain_form(&self, body: Bytes) -> Result<Bytes> {
        let content_type = body.starts_with(b"--").then(|| self.header(header::CONTENT_TYPE)).flatten();
        let Some(boundary) = content_type.and_then(|text| multer::parse_boundary(text).ok()) else { return Ok(body) };
        let malformed = |error| Code::InvalidBody.because(format!("the multipart form is malformed: {error}"));
        let read = async {
            let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
            let mut pairs = Vec::new();
            while let Some(part) = parts.next_field().await? {
                let name = percent_encode(part.name().unwrap_or_default().as_bytes(), NON_ALPHANUMERIC).to_string();
                pairs.push(format!("{name}={}", percent_encode(&part.bytes().await?, NON_ALPHANUMERIC)));
            }
            Ok::<_, multer::Error>(pairs.join("&").into())
        };
        // Boxed, or every request's future would be as large as this rare one's.
        Box::pin(read).await.map_err(malformed)
    }
}
