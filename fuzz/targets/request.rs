//! Any body is refused or read, and means the same as JSON and as a form. No field is lost unnoticed.
#![no_main]

#[path = "../../src/http"]
mod http {
    pub mod form;
    pub mod items;
}
#[path = "../../src/json.rs"]
mod json;
#[path = "../../src/error/unknown.rs"]
mod unknown;

/// In place of the server's, which would bring the web framework with it.
mod error {
    pub type Result<T, E = Error> = std::result::Result<T, E>;

    #[derive(Debug, PartialEq)]
    pub struct Error(String);

    pub enum Code {
        InvalidBody,
        InvalidField,
        TooLarge,
    }

    impl Code {
        pub fn because(self, message: impl Into<String>) -> Error {
            Error(message.into())
        }
    }

    impl Error {
        pub fn field(name: &str, cause: impl std::fmt::Display) -> Self {
            Self(format!("`{name}` {cause}"))
        }
    }
}

use error::{Error, Result};
use http::form::{Form, Object, BoundedInt};
use http::items::Items;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

/// It has a field of each type that the server's requests have.
#[derive(Deserialize)]
struct Request<'a> {
    #[serde(alias = "u")]
    url: Option<&'a str>,
    n: Option<i64>,
    limit: Option<BoundedInt<1, 10_000>>,
    #[serde(default)]
    confirm: bool,
    format: Option<Format>,
    #[serde(default, borrow)]
    by: Vec<&'a str>,
    #[serde(borrow)]
    props: Option<Object<'a>>,
}

const NAMES: [&str; 8] = ["url", "u", "n", "limit", "confirm", "format", "by", "props"];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

/// All that a keyed request with this form would be taken to say.
fn meaning(form: &Form) -> Result<String> {
    let Request { url, n, limit, confirm, format, by, props } = form.read()?;
    let (props, limit) = (props.map(|props| props.members("props")).transpose()?, limit.map(|limit| limit.0));
    assert!(limit.is_none_or(|limit| (1..=10_000).contains(&limit)));
    let open = props.iter().flat_map(|props| props.take(|_| true)).chain(form.take(|name| name.starts_with("label.")));
    let open = open.map(|(name, field)| Ok((name, field.as_text(name)?))).collect::<Result<Vec<_>>>()?;
    form.refuse_rest(&[])?;
    Ok(format!("{:?}", (url, n, limit, confirm, format, by, open)))
}

fn check(body: &[u8]) {
    let (Ok(form), Ok(unread)) = (Form::from_body(body), Form::from_body(body)) else { return };
    let (meant, fields) = (meaning(&form), Vec::from_iter(unread.take(|_| true)));
    if meant.is_ok() {
        assert!(fields.iter().all(|(name, _)| NAMES.contains(name) || name.starts_with("label.")));
    }
    let texts = fields.iter().map(|(name, field)| Some((*name, field.as_text(name).ok()??)));
    let Some(texts) = texts.collect::<Option<Vec<_>>>() else { return };
    let spelt = |spell: fn(&str) -> String, equals: &str, and: &str| {
        Vec::from_iter(texts.iter().map(|(name, text)| [spell(name), spell(text)].join(equals))).join(and)
    };
    let as_form = spelt(|text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(), "=", "&");
    let as_json = format!("{{{}}}", spelt(|text| serde_json::Value::from(text).to_string(), ":", ","));
    let [of_form, of_json] = [as_form, as_json].map(|body| meaning(&Form::from_body(body.as_bytes()).unwrap()));
    assert_eq!(of_form, of_json);
    assert!(meant.is_err() || meant == of_form);
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    check(body);
    Items::split(body).map(Items::into_vec).unwrap_or_default().into_iter().for_each(check);
});
