//! A request that has passed the gate and the check of its parameters.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, MatchedPath, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method, Uri};
use parking_lot::Mutex;

use super::{Form, SiteParameter, percent_decoded, presents_key};
use crate::catalog::keys::{Key, Scope};
use crate::catalog::sites::{Counter, DEFAULT_SITE, Site};
use crate::error::{Code, Error, Result};
use crate::fair_semaphore::{Caller, ClientTag};
use crate::http::App;

pub struct Call {
    pub app: Arc<App>,
    pub client: IpAddr,
    pub key: Option<Arc<Key>>,
    pub method: Method,
    template: Cow<'static, str>,
    uri: Uri,
    headers: HeaderMap,
    /// The lock is never contended: it only lets a call be shared across an await.
    pub(super) body: Mutex<Body>,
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
    /// A read key that is not bound to labels.
    Read,
    /// Any read key. The route must keep one with labels to those.
    Counts,
    Admin,
}

impl FromRequest<Arc<App>> for Call {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let peer = *request.extensions().get().ok_or_else(|| Error::internal("a request has no peer"))?;
        let template = request.extensions().get().map_or("", MatchedPath::as_str).to_owned();
        let mut call = Self::new(app, peer, template.into(), request);
        call.admit().await?;
        Ok(call)
    }
}

impl Call {
    /// It has no key, and must not be answered, until it is [admitted](Self::admit).
    pub fn new(app: &Arc<App>, peer: SocketAddr, template: Cow<'static, str>, request: Request) -> Self {
        let (Parts { method, uri, headers, .. }, body) = request.into_parts();
        let client = app.gate.clients.find(peer.ip(), &headers);
        Self { app: app.clone(), client, key: None, method, template, uri, headers, body: Mutex::new(body) }
    }

    pub async fn admit(&mut self) -> Result<()> {
        self.key = self.app.gate.admit(&self.app, self.client, &self.headers).await?;
        self.key.iter().for_each(|key| self.app.note_use(key));
        self.app.definitions.check(self).await
    }

    pub fn presents_key(&self) -> bool {
        presents_key(&self.headers)
    }

    pub fn query(&self) -> Form<'_> {
        Form::from_query(self.query_string())
    }

    pub(super) fn query_string(&self) -> &str {
        self.uri.query().unwrap_or_default()
    }

    /// A key with labels is a customer's, and so gets the share of one client.
    pub fn caller(&self) -> Caller {
        let secret = &self.app.installation.secret;
        match &self.key {
            Some(key) if key.labels.is_some() => Caller::Keyless(secret.hash(&[key.id.as_bytes()]) as ClientTag),
            Some(_) => Caller::Keyed,
            None => self.app.keyless_caller(self.client),
        }
    }

    pub fn header(&self, name: HeaderName) -> Option<Cow<'_, str>> {
        let bytes = self.headers.get(name)?.as_bytes();
        // The strict check is several times as fast as the lossy one, and nearly always passes.
        Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
    }

    pub fn header_names(&self) -> impl Iterator<Item = &HeaderName> {
        self.headers.keys()
    }

    /// The path as the router knows it, such as `/view/{*article_id}`.
    pub fn template(&self) -> &str {
        &self.template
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

    /// The site that `form` names, else the key's, else the default one.
    pub async fn site(&self, form: &Form<'_>, need: Need) -> Result<Arc<Site>> {
        let name = form.read::<SiteParameter>()?.site;
        match self.known_site(name, need) {
            // It may have been made on another replica a moment ago.
            Err(error) if error.code == Code::UnknownSite => {
                self.app.catalog.refresh_after_miss().await;
                self.known_site(name, need)
            }
            outcome => outcome,
        }
    }

    pub fn known_site(&self, name: Option<&str>, need: Need) -> Result<Arc<Site>> {
        let name = name.or(self.key.as_deref().and_then(Key::only_site)).unwrap_or(DEFAULT_SITE);
        let site = self.app.catalog.site(name);
        let settings = site.as_ref().map(|site| &site.settings);
        let scope = match need {
            Need::Nothing => return site,
            Need::Beacon if self.key.is_none() && !settings.is_ok_and(|site| site.require_key) => return site,
            Need::Stats if settings.map_or(self.key.is_none(), |site| site.public) => return site,
            Need::Beacon | Need::Write => Scope::Write,
            Need::Stats | Need::Read | Need::Counts => Scope::Read,
            Need::Admin => Scope::Admin,
        };
        let key = self.require(scope)?;
        if !key.opens_site(name) {
            let own: Vec<String> = key.own_sites().into_iter().flatten().map(|site| format!("{site:?}")).collect();
            return Err(Code::Forbidden.because(match own.as_slice() {
                [only] => format!("the key is for site {only} only"),
                several => format!("the key is for the sites {} only: name one with `site`", several.join(", ")),
            }));
        }
        if key.labels.is_some() && need != Need::Counts {
            return Err(only_own_counts());
        }
        site
    }

    /// The counter that the path names. A key with labels does not learn which others there are.
    pub fn counter<'a>(&self, site: &'a Site) -> Result<&'a Counter> {
        let counter = site.counter(&self.subject());
        match self.key.as_deref().filter(|key| key.labels.is_some()) {
            Some(key) => counter.ok().filter(|counter| key.opens_counter(counter)).ok_or_else(only_own_counts),
            None => counter,
        }
    }
}

fn only_own_counts() -> Error {
    Code::Forbidden.because("the key sees only the counts with its labels: `/key` lists their counters")
}
