//! What each route takes, read from the OpenAPI document.

use std::collections::BTreeMap;

use axum::http::Method;
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use utoipa::openapi::{self, OpenApi};

use crate::catalog::keys::Scope;
use crate::http::{Fields, Need};

/// A parameter that is declared as `label.NAME` stands for all that start with `label.`.
const ANY_NAME: &str = "NAME";

#[derive(Default)]
pub struct Definitions {
    reads: HashMap<String, Route>,
    deletions: HashMap<String, Route>,
    /// The dimensions, and the query parameters of all these routes.
    pub known_names: Vec<String>,
}

pub struct Route {
    pub need: Need,
    pub is_purge: bool,
    pub is_image: bool,
    pub is_strict: bool,
    template: String,
    parameters: Vec<Parameter>,
    implied: BTreeMap<String, Vec<String>>,
}

/// The parts of an OpenAPI operation that matter here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    parameters: Vec<Parameter>,
    /// Alternatives, of which an empty one lets in callers without a key.
    security: Vec<BTreeMap<String, Vec<Scope>>>,
    responses: Value,
    /// What the route does unasked, as the values by which a caller might ask for it.
    #[serde(rename = "x-implied")]
    implied: BTreeMap<String, Vec<String>>,
    /// Whether every stray but `_` is refused.
    #[serde(rename = "x-strict")]
    is_strict: bool,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    #[serde(rename = "in")]
    place: String,
    schema: Value,
    #[serde(default)]
    explode: bool,
}

impl Definitions {
    pub fn of(document: &OpenApi) -> Self {
        let mut definitions = Self::default();
        for (template, item) in &document.paths.paths {
            if let Some(route) = definitions.read_route(template, item.get.as_ref()) {
                definitions.reads.insert(template.clone(), route);
            }
            if let Some(route) = definitions.read_route(template, item.delete.as_ref()) {
                let is_purge = route.takes("from") || route.takes_labels();
                definitions.deletions.insert(template.clone(), Route { is_purge, ..route });
            }
        }
        definitions.known_names.sort();
        definitions.known_names.dedup();
        definitions
    }

    /// Gives none for a route that ignores all strays.
    pub fn route(&self, method: &Method, template: &str) -> Option<&Route> {
        match *method {
            Method::GET | Method::HEAD => self.reads.get(template),
            Method::DELETE => self.deletions.get(template),
            _ => None,
        }
    }

    fn read_route(&mut self, template: &str, operation: Option<&openapi::path::Operation>) -> Option<Route> {
        let operation = Operation::deserialize(serde_json::json!(operation?)).expect("an operation of our own");
        let need = operation.need()?;
        let is_image = operation.responses["200"]["content"].get("image/svg+xml").is_some();
        let mut parameters = Vec::new();
        for parameter in operation.parameters {
            if parameter.place == "query" {
                // Strict routes are newer, and their names must not make the older ones refuse more.
                if !operation.is_strict {
                    self.known_names.push(parameter.name.clone());
                }
                parameters.push(parameter);
            } else if parameter.name == "dimension" {
                self.known_names.extend(Vec::deserialize(&parameter.schema["enum"]).expect("the dimensions' names"));
            }
        }
        let template = template.to_owned();
        Some(Route {
            need,
            is_purge: false,
            is_image,
            is_strict: operation.is_strict,
            template,
            parameters,
            implied: operation.implied,
        })
    }
}

impl Operation {
    /// Gives none for a beacon, whose event a stray must not cost, and for what monitors scrape.
    fn need(&self) -> Option<Need> {
        let key_is_optional = self.security.iter().any(BTreeMap::is_empty);
        let takes_labels = self.parameters.iter().any(|parameter| parameter.name.starts_with("label."));
        match self.security.iter().flat_map(BTreeMap::values).flatten().next() {
            None => Some(Need::Nothing),
            Some(Scope::Read) if key_is_optional => Some(Need::Stats),
            Some(Scope::Read) if takes_labels => Some(Need::Counts),
            Some(Scope::Read) => Some(Need::Read),
            Some(Scope::Write) if key_is_optional => None,
            Some(Scope::Write) => Some(Need::Write),
            Some(Scope::Metrics) => None,
            Some(Scope::Admin) => Some(Need::Admin),
        }
    }
}

impl Route {
    pub fn takes(&self, name: &str) -> bool {
        self.names().any(|own| match own.strip_suffix(ANY_NAME) {
            Some(prefix) => name.starts_with(prefix),
            None => name == own,
        })
    }

    pub fn takes_labels(&self) -> bool {
        self.takes("label.")
    }

    pub fn is_about_one_site(&self) -> bool {
        self.takes("site") || self.template.contains("{site}")
    }

    pub fn is_of_tallied_traffic(&self) -> bool {
        ["/stats/daily", "/stats/hourly", "/stats/top/{dimension}"].contains(&self.template.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|parameter| parameter.name.as_str())
    }

    /// Its parameters, for a message.
    pub fn listing(&self) -> String {
        let names: Vec<String> = self.names().map(|name| format!("`{name}`")).collect();
        if names.is_empty() { "no parameters".to_owned() } else { names.join(", ") }
    }

    /// Whether the route does by itself what `parameter=value` would ask of it.
    pub fn implies(&self, parameter: &str, value: &str) -> bool {
        self.implied.get(parameter).is_some_and(|values| values.iter().any(|own| own.eq_ignore_ascii_case(value)))
    }

    /// Whether the route says what it does without this parameter.
    pub fn has_implied(&self, parameter: &str) -> bool {
        self.implied.contains_key(parameter)
    }

    /// A parameter that holds one value and was given a second. Only the first would be read.
    pub fn given_twice(&self, query: &Fields) -> Option<&str> {
        let may_repeat = |parameter: &Parameter| parameter.explode || parameter.schema["type"] == "array";
        let differs = |parameter: &Parameter| {
            let mut values = query.parameters(&parameter.name);
            let Some(first) = values.next() else { return false };
            let is_default = |value: &str| value.is_empty() || self.implies(&parameter.name, value);
            let agrees = |value: &str| value.is_empty() || value == first || (is_default(value) && is_default(first));
            !values.all(agrees)
        };
        let twice = self.parameters.iter().find(|parameter| !may_repeat(parameter) && differs(parameter))?;
        Some(&twice.name)
    }
}
