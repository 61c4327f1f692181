//! What a user agent says about who is calling, and with what.

mod kind;
mod names;

use quick_cache::sync::Cache;

pub use kind::Kind;
pub use names::{browsers, devices, known_name, systems};

/// With [`LONGEST`], this holds the cache under about 4 MiB whatever callers send.
const CACHED: usize = 4096;
/// Bytes of a user agent that are read. In-app browsers, the longest real ones, send about 500.
const LONGEST: usize = 1024;

/// A classified user agent. A name that is not known is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent {
    pub kind: Kind,
    pub browser: &'static str,
    pub os: &'static str,
    pub device: &'static str,
}

impl Agent {
    fn of(user_agent: &str) -> Self {
        let text = user_agent.trim().to_ascii_lowercase();
        let kind = Kind::of(&text);
        let described = if kind == Kind::Person { &text } else { "" };
        let os = names::os(described);
        Self { kind, browser: names::browser(described), os, device: names::device(described, os) }
    }
}

/// Classifies user agents, and remembers the commonest.
pub struct Agents {
    cache: Cache<Box<str>, Agent>,
}

impl Default for Agents {
    fn default() -> Self {
        Self { cache: Cache::new(CACHED) }
    }
}

impl Agents {
    pub fn classify(&self, user_agent: &str) -> Agent {
        let user_agent = &user_agent[..user_agent.floor_char_boundary(LONGEST)];
        self.cache.get(user_agent).unwrap_or_else(|| {
            let agent = Agent::of(user_agent);
            self.cache.insert(user_agent.into(), agent);
            agent
        })
    }
}

#[cfg(test)]
mod tests;
