//! Refuses the parameters that a route does not take, before its handler runs.
//!
//! A route takes those of the structs that it lists for the OpenAPI document, so none can forget the check.

use axum::http::Method;
use foldhash::HashMap;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use super::form::{CACHE_BUSTERS, given_twice};
use super::{Call, Form, query_pairs};
use crate::access::Action;
use crate::error::{Code, Error, Result};

/// Elsewhere a request without a key comes from a page, which must not lose its number to a stray parameter.
const STRICT_WITHOUT_KEY: [&str; 3] = ["/stats/", "/admin/", "/popular"];
/// A parameter that is declared as `label.NAME` stands for all that start with `label.`.
const ANY_NAME: &str = "NAME";

/// What each route takes, by its path.
pub struct Definitions(HashMap<String, Vec<Route>>);

struct Route {
    method: Method,
    /// What the route does, going by the keys that its OpenAPI operation lists.
    action: Option<Action>,
    has_body: bool,
    parameters: Vec<Parameter>,
}

struct Parameter {
    name: String,
    is_list: bool,
}

impl Definitions {
    pub fn of(document: &OpenApi) -> Self {
        let routes = document.paths.paths.iter().map(|(path, item)| {
            let operations = [
                (Method::GET, &item.get),
                (Method::POST, &item.post),
                (Method::PUT, &item.put),
                (Method::DELETE, &item.delete),
            ];
            let routes = operations
                .into_iter()
                .filter_map(|(method, operation)| Some(Route::of(method, &json!(operation.as_ref()?))));
            (path.clone(), routes.filter(|route| !route.takes_events()).collect())
        });
        Self(routes.collect())
    }

    pub(super) async fn check(&self, call: &Call) -> Result<()> {
        let is_strict = STRICT_WITHOUT_KEY.iter().any(|start| call.template().starts_with(start));
        if !call.is_strict() && !is_strict {
            return Ok(());
        }
        let method = if call.method == Method::HEAD { &Method::GET } else { &call.method };
        match self.0.get(call.template()).into_iter().flatten().find(|route| route.method == method) {
            // Boxed, or every beacon's future would be as large as this one.
            Some(route) => Box::pin(route.check(call)).await,
            None if is_strict => Err(Error::internal(format!("{method} {} has no definition", call.template()))),
            None => Ok(()),
        }
    }
}

impl Route {
    fn of(method: Method, operation: &Value) -> Self {
        let list = |name: &str| operation[name].as_array().into_iter().flatten();
        let parameters = list("parameters").filter(|parameter| parameter["in"] == "query").map(|parameter| Parameter {
            name: parameter["name"].as_str().unwrap_or_default().to_owned(),
            is_list: parameter["explode"] == true || parameter["schema"]["type"] == "array",
        });
        let key_is_optional = list("security").any(|way| way["key"].is_null());
        let action = match list("security").find_map(|way| way["key"][0].as_str()) {
            Some("read") if key_is_optional => Some(Action::ReadStats),
            Some("read") => Some(Action::ReadCounts),
            Some("write") => Some(Action::Write),
            Some(_) => Some(Action::Administer),
            None => None,
        };
        Self { method, action, has_body: operation["requestBody"].is_object(), parameters: parameters.collect() }
    }

    /// An event's fields may stand in the query, so the intake judges that together with the body.
    fn takes_events(&self) -> bool {
        self.parameter("ignore").is_some()
    }

    async fn check(&self, call: &Call) -> Result<()> {
        let refusal = match self.check_query(call.query_string()) {
            Ok(()) => self.check_body(call).await,
            refusal => refusal,
        };
        let Err(error) = refusal else { return Ok(()) };
        // A caller who may not use the route is told that first.
        match self.action {
            Some(Action::ReadStats) => drop(call.site(&call.query(), Action::ReadStats).await?),
            Some(action) => call.require(action)?,
            None => {}
        }
        let is_purge = self.method == Method::DELETE && self.parameter("from").is_some();
        Err(if is_purge { Error { code: Code::InvalidRange, ..error } } else { error })
    }

    fn check_query(&self, query: &str) -> Result<()> {
        let mut seen = HashMap::default();
        for (name, value) in query_pairs(query).filter(|(name, _)| !CACHE_BUSTERS.contains(&&**name)) {
            let Some(parameter) = self.parameter(&name) else {
                let known: Vec<&str> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
                return Err(Error::unknown_name(&name, &known));
            };
            // As from a shell's variable that is not set. Taken as absent, it would delete more than was meant.
            if value.is_empty() && self.method == Method::DELETE {
                return Err(Error::field(&name, "is blank"));
            }
            if !parameter.is_list && seen.insert(&parameter.name, value.clone()).is_some_and(|other| other != value) {
                return Err(given_twice(&name));
            }
        }
        Ok(())
    }

    /// `curl -X GET -d` sends its fields in the body.
    async fn check_body(&self, call: &Call) -> Result<()> {
        if self.has_body || call.body_fits(0) {
            return Ok(());
        }
        match Form::from_body(&call.event_body().await?)?.take(|_| true).next() {
            Some((name, _)) => Err(Error::field(name, "is in the body, and this route reads only its query")),
            None => Ok(()),
        }
    }

    fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| match parameter.name.strip_suffix(ANY_NAME) {
            Some(prefix) => name.starts_with(prefix),
            None => name == parameter.name,
        })
    }
}
