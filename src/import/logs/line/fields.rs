//! An entry from fields that have names: JSON's keys, W3C's columns, or the variables of a format.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use super::client::{forwarded_in, without_port};
use super::common::method_and_target;
use super::fetch_kind::Headers;
use super::time::any_time;
use super::{Entry, Flaw, is_request};
use crate::time::Zone;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Client,
    Forwarded,
    Host,
    Time,
    /// As in `GET /a HTTP/1.1`.
    Request,
    Method,
    Target,
    Query,
    Status,
    Referrer,
    UserAgent,
    ContentType,
    Destination,
    Mode,
    Purpose,
}

const ROLES: usize = Role::Purpose as usize + 1;

/// nginx's variables, the keys that people give them, and those of Traefik and Cloudflare. The best come first.
pub static USUAL_NAMES: LazyLock<Names> = LazyLock::new(|| {
    Names::of(&[
        (Role::Client, "ClientHost ClientIP remote_addr remote_ip remote_address ClientAddr client ip"),
        (
            Role::Forwarded,
            "http_cf_connecting_ip request_Cf-Connecting-Ip http_true_client_ip request_True-Client-Ip \
             http_fastly_client_ip request_Fastly-Client-Ip http_x_forwarded_for request_X-Forwarded-For \
             x_forwarded_for xff http_x_real_ip request_X-Real-Ip x_real_ip http_forwarded request_Forwarded",
        ),
        (Role::Host, "RequestHost ClientRequestHost http_host host vhost server_name"),
        (Role::Time, "StartUTC EdgeStartTimestamp msec time_iso8601 time_local timestamp time ts datetime"),
        (Role::Request, "request request_line"),
        (Role::Method, "request_method ClientRequestMethod method http_method"),
        (Role::Target, "request_uri ClientRequestURI RequestPath url uri document_uri ClientRequestPath path"),
        (Role::Query, "args query_string request_query query"),
        (Role::Status, "DownstreamStatus EdgeResponseStatus status status_code response_status response_code"),
        (Role::Referrer, "http_referer http_referrer request_Referer ClientRequestReferer referer referrer"),
        (Role::UserAgent, "http_user_agent request_User-Agent ClientRequestUserAgent user_agent agent ua"),
        (Role::ContentType, "sent_http_content_type downstream_Content-Type EdgeResponseContentType"),
        (Role::Destination, "http_sec_fetch_dest request_Sec-Fetch-Dest"),
        (Role::Mode, "http_sec_fetch_mode request_Sec-Fetch-Mode"),
        (Role::Purpose, "http_sec_purpose request_Sec-Purpose http_purpose"),
    ])
});

/// They are compared without regard to case or punctuation.
pub struct Names(HashMap<String, Meaning>);

#[derive(Clone, Copy, Debug)]
pub struct Meaning {
    pub role: Role,
    /// Of two fields with one role, the lower is taken.
    rank: usize,
}

/// The fields of one line.
#[derive(Default)]
pub struct Named<'a>([Option<Ranked<'a>>; ROLES]);

struct Ranked<'a> {
    rank: usize,
    text: Cow<'a, str>,
}

impl Names {
    pub fn of(table: &[(Role, &str)]) -> Self {
        let mut meanings = HashMap::new();
        for &(role, names) in table {
            for (rank, name) in names.split(' ').enumerate() {
                meanings.insert(letters(name), Meaning { role, rank });
            }
        }
        Self(meanings)
    }

    pub fn meaning(&self, name: &str) -> Option<Meaning> {
        self.0.get(&letters(name)).copied()
    }
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The first thing that a layout lacks to describe a request, given which roles it `has`.
pub fn lacking(has: impl Fn(Role) -> bool) -> Option<&'static str> {
    let needs = [
        ("the client's address", has(Role::Client) || has(Role::Forwarded)),
        ("the time", has(Role::Time)),
        ("the request's method and path", has(Role::Request) || (has(Role::Method) && has(Role::Target))),
        ("the status", has(Role::Status)),
    ];
    needs.into_iter().find(|(_, is_met)| !is_met).map(|(need, _)| need)
}

impl<'a> Named<'a> {
    pub fn set(&mut self, Meaning { role, rank }: Meaning, text: Cow<'a, str>) {
        let is_blank = text.is_empty() || text == "-";
        let new = if is_blank { Ranked { rank: usize::MAX, text: "".into() } } else { Ranked { rank, text } };
        let slot = &mut self.0[role as usize];
        if slot.as_ref().is_none_or(|old| new.rank < old.rank) {
            *slot = Some(new);
        }
    }

    pub fn has(&self, role: Role) -> bool {
        self.0[role as usize].is_some()
    }

    /// `text` is as much of `line` as tells it from others.
    pub fn into_entry(mut self, line: &'a [u8], text: &'a [u8], zone: Zone) -> Result<Entry<'a>, Flaw> {
        let at = self.text(Role::Time).and_then(|time| any_time(time, zone)).ok_or(Flaw::BadTime)?;
        let (method, target) = self.method_and_target().ok_or(Flaw::NoRequest)?;
        let named_client = self.text(Role::Client).or(self.text(Role::Forwarded)).ok_or(Flaw::NotALogLine)?;
        let client = without_port(named_client.split(',').next().unwrap_or_default().trim()).to_owned();
        let forwarded_client = self.text(Role::Forwarded).and_then(|header| forwarded_in(&client, header));
        let headers = Headers {
            // Where an answer has none, Cloudflare writes a word.
            content_type: self.text(Role::ContentType).filter(|kind| kind.contains('/')),
            destination: self.text(Role::Destination),
            mode: self.text(Role::Mode),
            purposes: &[self.text(Role::Purpose)],
        };
        Ok(Entry {
            host: self.text(Role::Host).map(|host| without_port(host).to_owned().into()),
            forwarded_client: forwarded_client.map(Cow::from),
            client: client.into(),
            rival_client: None,
            at,
            method: method.into(),
            target: target.into(),
            // A load balancer has none for a client that left before the answer.
            status: self.text(Role::Status).map_or(Ok(0), str::parse).map_err(|_| Flaw::NotALogLine)?,
            purpose: headers.purpose(),
            referrer: self.take(Role::Referrer).filter(|referrer| !referrer.is_empty()),
            user_agent: self.take(Role::UserAgent),
            text,
            rest: &line[text.len()..],
            own: text,
        })
    }

    fn method_and_target(&self) -> Option<(String, String)> {
        // It is what the client sent, where `$uri` is what the server made of that.
        if let Some((method, target)) = self.text(Role::Request).and_then(|line| method_and_target(line.as_bytes())) {
            return Some((String::from_utf8_lossy(method).into(), String::from_utf8_lossy(target).into()));
        }
        let method = self.text(Role::Method)?;
        let mut target = self.text(Role::Target).or(self.text(Role::Request))?.to_owned();
        if let Some(query) = self.text(Role::Query).filter(|_| !target.contains('?')) {
            target.extend(["?", query.trim_start_matches('?')]);
        }
        is_request(method.as_bytes(), target.as_bytes()).then(|| (method.to_owned(), target))
    }

    fn text(&self, role: Role) -> Option<&str> {
        self.0[role as usize].as_ref().map(|ranked| &*ranked.text).filter(|text| !text.is_empty())
    }

    fn take(&mut self, role: Role) -> Option<Cow<'a, str>> {
        self.0[role as usize].take().map(|ranked| ranked.text)
    }
}
