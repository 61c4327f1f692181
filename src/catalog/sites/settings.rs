use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::engine::MAX_BASE;
use crate::error::{Error, Result};
use crate::text;
use crate::time::{Zone, parse_zone};

const MAX_LIST: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Cuts days and hours. It changes only while the site has no data.
    #[serde(deserialize_with = "zone")]
    #[schema(value_type = String, example = "Europe/Berlin")]
    pub timezone: Zone,
    /// If any, keyless events must come from one of them.
    pub hosts: Vec<String>,
    /// Whether its figures, except counters, can be read without a key.
    pub public: bool,
    /// Whether hits and views need a key.
    pub require_key: bool,
    /// Whether `/busuanzi` counts for it, and shows its lifetime totals to anyone.
    pub busuanzi: bool,
    /// Query parameters that are part of a page's name.
    pub keep_params: Vec<String>,
    /// Whether a URL's fragment is part of a page's name.
    pub hash_routes: bool,
    /// Added to lifetime totals.
    pub base: SiteBase,
    /// Values of one dimension in a day, past which new ones count as `(other)`.
    pub max_values_per_day: u32,
    /// New articles in a day from callers without a key, past which further new ones are `over_limit`.
    pub max_new_articles_per_day: u32,
    /// Prefixes of user agents, such as `okhttp/`, that are the site's own app and so no bot.
    pub app_agents: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SiteBase {
    pub pv: u64,
    pub uv: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timezone: Zone::UTC,
            hosts: Vec::new(),
            public: false,
            require_key: false,
            busuanzi: false,
            keep_params: Vec::new(),
            hash_routes: false,
            base: SiteBase::default(),
            max_values_per_day: 10_000,
            max_new_articles_per_day: 1_000,
            app_agents: Vec::new(),
        }
    }
}

impl Settings {
    pub fn has_host(&self, host: &str) -> bool {
        self.hosts.iter().any(|own| own == host)
    }

    pub fn is_app_agent(&self, user_agent: &str) -> bool {
        self.app_agents.iter().any(|prefix| starts_with(user_agent.trim_start(), prefix))
    }

    /// Checks the settings, and puts hosts and prefixes in the form in which they are compared.
    pub(super) fn normalised(mut self) -> Result<Self> {
        for (field, list) in
            [("hosts", &self.hosts), ("keep_params", &self.keep_params), ("app_agents", &self.app_agents)]
        {
            if list.len() > MAX_LIST {
                return Err(Error::field(field, format!("has more than {MAX_LIST} entries")));
            }
            list.iter().try_for_each(|entry| text::exact(field, entry, 255).map(drop))?;
        }
        if self.base.pv.max(self.base.uv) > MAX_BASE {
            return Err(Error::field("base", format!("must be at most {MAX_BASE}")));
        }
        self.app_agents = self.app_agents.iter().map(|entry| app_prefix(entry)).collect::<Result<_>>()?;
        let mut hosts = Vec::new();
        for entry in &self.hosts {
            let host = host_of(entry.trim()).filter(|host| !host.contains(['*', ',']));
            let host = host.ok_or_else(|| {
                Error::field("hosts", format!("has {entry:?}, which is not one host name, such as example.com"))
            })?;
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        self.hosts = hosts.into_iter().map(Cow::into_owned).collect();
        Ok(self)
    }
}

fn app_prefix(entry: &str) -> Result<String> {
    let prefix = entry.trim_start();
    let refuse = |cause: &str| Err(Error::field("app_agents", format!("has {entry:?}, which {cause}")));
    if starts_with("Mozilla/5.0 (compatible; ", prefix) {
        return refuse("would let crawlers count: give the start of the app's own user agent, such as okhttp/");
    }
    if prefix.contains('*') {
        return refuse("is a pattern: give only the start of the user agent, such as okhttp/");
    }
    Ok(prefix.to_owned())
}

/// In any letter case.
fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// The host of a URL, with or without its scheme: in lower-case ASCII, and with no port.
pub fn host_of(url: &str) -> Option<Cow<'_, str>> {
    let rest = after_scheme(url).unwrap_or(url);
    // Every beacon comes here three times, so this goes through the bytes once.
    let (mut start, mut end, mut colon, mut bracket) = (0, rest.len(), None, None);
    for (position, byte) in rest.bytes().enumerate() {
        match byte {
            b'/' | b'\\' | b'?' | b'#' => {
                end = position;
                break;
            }
            b'@' => (start, colon, bracket) = (position + 1, None, None),
            b':' => colon = colon.or(Some(position)),
            b']' => bracket = bracket.or(Some(position)),
            _ => {}
        }
    }
    let host = match bracket {
        Some(bracket) => &rest[start..=bracket],
        None => rest[start..colon.unwrap_or(end)].trim_end_matches('.'),
    };
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-');
    match host.len() {
        1..=255 if host.bytes().all(is_plain) => Some(host.into()),
        1..=255 => Some(url::Host::parse(host).ok()?.to_string().into()),
        _ => None,
    }
}

fn after_scheme(url: &str) -> Option<&str> {
    let first_slash = url.bytes().position(|byte| matches!(byte, b'/' | b'?' | b'#'))?;
    let (scheme, rest) = url.split_at(first_slash);
    rest.strip_prefix("//").filter(|_| scheme.ends_with(':'))
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Zone, D::Error> {
    parse_zone(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
