//! Compiles a custom format (nginx's `log_format` or Apache's `LogFormat`) to a regular expression that parses lines.

use std::fmt::Write;
use std::str::FromStr;
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDateTime};
use regex::{Captures, Regex, bytes};

use super::common::unescape;
use super::fields::{COMMON_NAMES, Field, FieldMapping, FieldValues, missing_field};
use super::{Entry, ParseError};
use crate::time::Zone;

static NGINX_VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$(?:\{(\w+)\}|([a-zA-Z_]\w*))"));
static APACHE_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"%[<>!\d,]*(?:\{(?<argument>[^}]*)\})?[<>]?(?<letter>\^\w\w|[a-zA-Z%])"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#));

/// A compiled custom format.
#[derive(Clone)]
pub struct Template {
    /// Has one capture group for each of `variables`.
    pattern: bytes::Regex,
    variables: Vec<Variable>,
    /// Whether the format ends in a variable that hitmeter does not use. A line that is cut off inside that variable
    /// still matches, so the variable is left out of [`Entry::text`].
    ends_in_unused_variable: bool,
}

#[derive(Clone)]
struct Variable {
    /// The variable's name in nginx. Apache's directives are translated to these names.
    name: String,
    /// `None` for a variable that hitmeter does not use.
    mapping: Option<FieldMapping>,
    /// The `strftime` format, if the variable is Apache's `%{format}t`.
    time_format: Option<String>,
}

impl FromStr for Template {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let format = without_directive(given.trim()).replace("\\\"", "\"").replace("\\t", "\t");
        let format = format.trim().trim_end_matches("\\n");
        let is_nginx = NGINX_VARIABLE.is_match(format);
        let finder = if is_nginx { &NGINX_VARIABLE } else { &APACHE_DIRECTIVE };

        let (mut pattern, mut variables) = (String::from("(?s-u)^"), Vec::new());
        let (mut end, mut is_quoted) = (0, false);
        for found in finder.captures_iter(format) {
            let literal = &format[end..found.get_match().start()];
            is_quoted ^= literal.matches('"').count() % 2 == 1;
            end = found.get_match().end();
            let variable = if is_nginx { Variable::named(first_group(&found)) } else { Variable::of_apache(&found) };
            let _ = write!(pattern, "{}({})", regex::escape(literal), variable.pattern(is_quoted));
            variables.push(variable);
        }
        if variables.is_empty() {
            return Err("it has no variable such as $remote_addr or %h; give the format's text, not its name".into());
        }
        if let Some(missing) = missing_field(|field| variables.iter().any(|variable| variable.field() == Some(field))) {
            return Err(format!("it has no variable for {missing}"));
        }
        let ends_in_variable = end == format.len();
        let _ = write!(pattern, "{}$", regex::escape(&format[end..]));
        Ok(Self {
            pattern: bytes::Regex::new(&pattern).map_err(|_| "it is too long")?,
            ends_in_unused_variable: ends_in_variable && variables.last().is_some_and(|last| last.mapping.is_none()),
            variables,
        })
    }
}

impl Template {
    /// The entry's `server_text` ends after its time or its target, whichever comes later in the line.
    pub fn parse<'a>(&self, line: &'a [u8], zone: Zone) -> Result<Entry<'a>, ParseError> {
        let found = self.pattern.captures(line).ok_or(ParseError::NotALogLine)?;
        let (mut fields, mut time_parts) = (FieldValues::default(), StrftimeParts::default());
        let (mut text, mut server_text) = (line, line);
        for (variable, group) in self.variables.iter().zip(found.iter().skip(1).flatten()) {
            if matches!(variable.field(), Some(Field::Time | Field::Request | Field::Target | Field::Query)) {
                server_text = &line[..group.end()];
            }
            match (variable.mapping, &variable.time_format) {
                (Some(mapping), Some(format)) => time_parts.add(mapping, format, &unescape(group.as_bytes())),
                // The server has decoded this path, so a `#` in it starts no fragment.
                (Some(mapping), None) if variable.name == "uri" => {
                    fields.set(mapping, unescape(group.as_bytes()).replace('#', "%23").into());
                }
                (Some(mapping), None) => fields.set(mapping, unescape(group.as_bytes())),
                (None, _) if self.ends_in_unused_variable => text = &line[..group.start()],
                (None, _) => {}
            }
        }
        if let (Some(mapping), Some(time)) = (time_parts.mapping, time_parts.as_iso()) {
            fields.set(mapping, time.into());
        }
        Ok(Entry { server_text, ..fields.into_entry(line, text, zone)? })
    }
}

impl Variable {
    fn named(name: &str) -> Self {
        Self { name: name.to_ascii_lowercase(), mapping: COMMON_NAMES.look_up(name), time_format: None }
    }

    fn of_apache(found: &Captures) -> Self {
        let argument = found.name("argument").map_or("", |argument| argument.as_str());
        let argument = argument.trim_start_matches("begin:").trim_start_matches("end:");
        match (&found["letter"], argument) {
            ("h" | "a", _) => Self::named("remote_addr"),
            ("v" | "V", _) => Self::named("server_name"),
            ("p", "remote") => Self::named("remote_port"),
            ("u", _) => Self::named("remote_user"),
            ("r", _) => Self::named("request"),
            ("m", _) => Self::named("request_method"),
            ("U", _) => Self::named("uri"),
            ("q", _) => Self::named("args"),
            ("s", _) => Self::named("status"),
            ("i", header) => Self::named(&format!("http_{header}")),
            ("o", header) => Self::named(&format!("sent_http_{header}")),
            ("t", "" | "begin" | "end") => Self::named("time_local"),
            ("t", "sec" | "msec" | "usec") => Self::named("msec"),
            ("t", format) if format.contains('%') => Self { time_format: Some(format.into()), ..Self::named("time") },
            _ => Self::named("unused"),
        }
    }

    fn field(&self) -> Option<Field> {
        self.mapping.map(|mapping| mapping.field)
    }

    /// The regular expression for the variable's value. It must be specific enough to split variables that have no
    /// separator, as in `$host$uri$is_args$args`.
    fn pattern(&self, is_quoted: bool) -> String {
        let character = if is_quoted { r#"(?:[^"\\]|\\.)"# } else { r"\S" };
        let name = self.name.as_str();
        if let Some(format) = &self.time_format {
            return format!(r"\S+?(?: +\S+?){{{}}}", format.split_whitespace().count() - 1);
        }
        match self.field() {
            Some(Field::Status) => r"\d{3}|-".into(),
            Some(Field::Time) if name == "time_local" => r"\[?\d[^\s\]]+ [-+]\d{4}\]??".into(),
            Some(Field::Target) if name == "request_uri" => format!(r"(?:/|https?://){character}*?"),
            Some(Field::Target) if is_quoted => r#"/[^?"]*"#.into(),
            // A decoded path may have spaces.
            Some(Field::Target) => r"/[^?\s]*(?: [^?\s]*)*?".into(),
            _ if name == "remote_port" => r"\d+|-".into(),
            _ if name == "is_args" => r"\??".into(),
            _ if is_quoted => format!("{character}*?"),
            Some(Field::UserAgent | Field::Request | Field::ContentType) => ".*?".into(),
            None if name == "remote_user" || name.starts_with("http_") => ".*?".into(),
            // A single word, or a list such as nginx writes for proxies and upstream servers.
            _ => r"\S*?(?:(?:, | : )\S+?)*?".into(),
        }
    }
}

/// Collects a time that Apache writes in one or more `strftime` parts.
#[derive(Default)]
struct StrftimeParts {
    mapping: Option<FieldMapping>,
    format: String,
    text: String,
}

impl StrftimeParts {
    fn add(&mut self, mapping: FieldMapping, format: &str, text: &str) {
        self.mapping = Some(mapping);
        self.format.extend([" ", format]);
        self.text.extend([" ", text]);
    }

    fn as_iso(&self) -> Option<String> {
        self.mapping?;
        if let Ok(time) = DateTime::parse_from_str(&self.text, &self.format) {
            return Some(time.to_rfc3339());
        }
        let local = NaiveDateTime::parse_from_str(&self.text, &self.format).ok()?;
        let is_utc = ["Z", "UTC", "GMT"].iter().any(|ending| self.text.ends_with(ending));
        // A zone name other than UTC is ambiguous, so a time that has one is not accepted.
        (is_utc || !self.format.contains("%Z")).then(|| format!("{local}{}", if is_utc { "Z" } else { "" }))
    }
}

/// Extracts the format if a whole directive was pasted. nginx allows several quoted strings there, and joins them.
fn without_directive(given: &str) -> String {
    let lower_case = given.to_ascii_lowercase();
    let is_one_string = QUOTED.find(given).is_some_and(|string| string.len() == given.len());
    if is_one_string || ["log_format", "logformat", "'"].iter().any(|start| lower_case.starts_with(start)) {
        return QUOTED.captures_iter(given).map(|found| first_group(&found).to_owned()).collect();
    }
    given.to_owned()
}

fn first_group<'a>(found: &Captures<'a>) -> &'a str {
    found.iter().skip(1).flatten().next().map_or("", |group| group.as_str())
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
