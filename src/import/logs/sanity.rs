//! Refuses a log that parsed, but seems to have been misread, such as one whose clients are really proxies.
//!
//! Only a purge can undo an import, so these checks run before anything is saved. Having nothing to count is not an
//! error by itself: a quiet site's log may hold only bots and files, and a cron job must not fail over that. So each
//! check looks for evidence that a quiet log would not show.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::bail;
use memchr::memmem;

use super::line::Entry;
use super::messages::FORMAT_HINT;
use super::options::Options;
use super::page_view::PageView;
use crate::catalog::sites::{Settings, Site, host_of};
use crate::import::report::Skip;
use crate::normalize::without_www;

/// Requests with no user agent are taken as a sign of people only if they cover this many pages. Health checks and
/// scanners send no user agent either, but fetch only a page or two.
const MIN_PAGES: usize = 3;
/// This many clients in a row with no user agent are unlikely to all be scanners.
const MIN_CLIENTS: usize = 3;
const HOSTS_SHOWN: usize = 10;
/// How the user agents of all mainstream browsers start.
const BROWSER_PREFIX: &str = "Mozilla/";

/// Evidence that is gathered from every request in a log.
#[derive(Default)]
pub struct SanityCheck {
    pub requests: u64,
    /// Requests that have a second address, such as `X-Forwarded-For`.
    forwarded_clients: u64,
    first_forwarded_client: Option<String>,
    /// A second address that never changes belongs to a server, not to visitors.
    forwarded_clients_differ: bool,
    has_hosts: bool,
    has_user_agent: bool,
    has_browser: bool,
    /// Whether a request to one of the site's `hosts` succeeded.
    has_own_host: bool,
    /// Requests that are page views.
    pub counted: u64,
    counted_with_host: u64,
    counted_hosts: BTreeSet<String>,
    /// Page views that have a second address. `forwarded_clients` is not enough, because health checks and scanners
    /// bypass the proxy, and may outnumber the visitors who come through it.
    counted_with_forwarded_client: u64,
    bad_times: u64,
    unclear_clients: u64,
    first_unclear_line: u64,
    /// Some of the paths that were requested with an empty user agent.
    pages_without_agent: BTreeSet<String>,
    /// Requests that were taken for a bot's before the log's first user agent, and some of their clients.
    views_before_any_agent: u64,
    clients_before_any_agent: BTreeSet<String>,
    is_traefik: bool,
    /// The first line that was taken for a bot's, but has a browser's user agent in another field.
    misplaced_agent_line: Option<u64>,
    foreign_hosts: BTreeSet<String>,
}

impl SanityCheck {
    fn observe_fields(&mut self, entry: &Entry, settings: &Settings) {
        let user_agent = entry.user_agent.as_deref().unwrap_or_default();
        self.has_user_agent |= !user_agent.is_empty();
        self.has_browser |= user_agent.starts_with(BROWSER_PREFIX);
        self.has_hosts |= entry.host.is_some();
        self.requests += 1;
        if let Some(forwarded) = entry.forwarded_client.as_deref() {
            self.forwarded_clients += 1;
            self.forwarded_clients_differ |=
                self.first_forwarded_client.get_or_insert_with(|| forwarded.into()) != forwarded;
        }
        // A host that only redirects to another is not where the site's pages are.
        if !self.has_own_host && entry.is_successful() {
            self.has_own_host = entry.host.as_deref().and_then(host_of).is_some_and(|host| settings.has_host(&host));
        }
    }

    /// Call this for every request in the log.
    pub fn observe(&mut self, entry: &Entry, line: u64, outcome: &Result<PageView, Skip>, settings: &Settings) {
        self.observe_fields(entry, settings);
        match outcome {
            Ok(view) => {
                self.counted += 1;
                self.counted_with_forwarded_client += u64::from(entry.forwarded_client.is_some());
                self.counted_with_host += u64::from(view.host.is_some());
                remember_host(&mut self.counted_hosts, view.host.as_deref());
            }
            Err(Skip::Future | Skip::BadTime) => self.bad_times += 1,
            // In a log whose lines start with a virtual host, this line's first address is probably that host: someone
            // asked for the server by its IP address. That is no sign of a misread log.
            Err(Skip::UnclearClient)
                if self.has_hosts && entry.host.is_none() && entry.alternative_client.is_some() => {}
            Err(Skip::UnclearClient) => {
                if self.unclear_clients == 0 {
                    self.first_unclear_line = line;
                }
                self.unclear_clients += 1;
            }
            Err(Skip::Bot) if !self.has_browser => self.observe_bot(entry, line),
            Err(Skip::ForeignHost) => remember_host(&mut self.foreign_hosts, entry.host.as_deref()),
            Err(_) => {}
        }
    }

    fn observe_bot(&mut self, entry: &Entry, line: u64) {
        let browser_field = format!("\"{BROWSER_PREFIX}");
        if [entry.text, entry.rest].iter().any(|text| memmem::find(text, browser_field.as_bytes()).is_some()) {
            self.misplaced_agent_line.get_or_insert(line);
        }
        if !self.has_user_agent {
            self.views_before_any_agent += 1;
            if self.clients_before_any_agent.len() < MIN_CLIENTS {
                self.clients_before_any_agent.insert(entry.client.to_string());
            }
        }
        if entry.user_agent.as_deref() == Some("") && self.pages_without_agent.len() < MIN_PAGES {
            self.pages_without_agent.insert(entry.path().to_owned());
            // Traefik's lines go on with the request's number, router, server and duration in `ms`.
            self.is_traefik |= entry.rest.get(1).is_some_and(u8::is_ascii_digit) && entry.rest.ends_with(b"ms");
        }
    }

    /// Fails if the log seems misread. Call this after the last request.
    pub fn check(&self, options: &Options, site: &Site) -> anyhow::Result<()> {
        self.check_fields(options)?;
        if self.bad_times * 2 > self.requests {
            bail!("most of its times are in the future or before 1990; check this machine's clock and the log's");
        }
        if site.settings.hosts.is_empty() && !options.all {
            self.check_one_site(&site.name)?;
        }
        if self.counted == 0 { self.check_without_page_views(&site.settings) } else { Ok(()) }
    }

    /// Fails if the log has page views of several hosts.
    fn check_one_site(&self, site: &str) -> anyhow::Result<()> {
        // In a log without virtual hosts, a few requests with full URLs come from scanners that look for an open proxy.
        // Their hosts mean nothing.
        let names_hosts = self.has_hosts || self.counted_with_host * 2 > self.counted;
        let sites: BTreeSet<&str> = self.counted_hosts.iter().map(|host| without_www(host)).collect();
        if names_hosts && sites.len() > 1 {
            bail!(
                "it has page views of several hosts, such as {:?}, which would be summed; say which are the site's \
                 with `hitmeter site set {site} --hosts HOST,HOST`",
                Vec::from_iter(&self.counted_hosts)
            );
        }
        Ok(())
    }

    /// Fails if the user agent is missing or in the wrong field, or if it is mostly unclear which address is the
    /// visitor's.
    fn check_fields(&self, options: &Options) -> anyhow::Result<()> {
        let are_most_forwarded =
            self.forwarded_clients * 2 > self.requests || self.counted_with_forwarded_client * 2 > self.counted;
        if self.forwarded_clients_differ && are_most_forwarded && !options.has_client_position() {
            bail!(
                "most visits have a second address, such as X-Forwarded-For; if that is the visitor and the first is a \
                 proxy, give --client last, or else --client first"
            );
        }
        if let (false, Some(line)) = (self.has_browser, self.misplaced_agent_line) {
            bail!("in line {line} the user agent is not in its usual place, so people pass for bots; {FORMAT_HINT}");
        }
        if self.starts_before_traefik_logged_agents() {
            bail!(
                "its first {} page views have no user agent, as in Traefik's default log, and would be lost as bots; \
                 count them with --allow-no-agent, or cut those lines off",
                self.views_before_any_agent
            );
        }
        if self.unclear_clients > self.counted {
            bail!(
                "in line {} and most others it is not clear which field is the visitor; if they have two addresses, \
                 say which with --client first or --client last, or else {FORMAT_HINT}",
                self.first_unclear_line
            );
        }
        Ok(())
    }

    /// Whether this is a Traefik log in which user agents were switched on partway through.
    fn starts_before_traefik_logged_agents(&self) -> bool {
        self.is_traefik
            && self.has_user_agent
            && self.pages_without_agent.len() >= MIN_PAGES
            && self.clients_before_any_agent.len() >= MIN_CLIENTS
    }

    /// Checks a log that has no page views. Fails if the cause seems to be missing user agents, or the site's `hosts`.
    fn check_without_page_views(&self, settings: &Settings) -> anyhow::Result<()> {
        if !self.has_user_agent && (self.is_traefik || self.pages_without_agent.len() >= MIN_PAGES) {
            bail!(
                "no line has a user agent, so all are bots; have the server log User-Agent (Traefik drops it by \
                 default), and count this log with --allow-no-agent; if it has them elsewhere, give --format"
            );
        }
        if !self.has_own_host && !self.foreign_hosts.is_empty() {
            let found: Vec<&str> = self.foreign_hosts.iter().map(String::as_str).collect();
            bail!("its pages are those of {found:?}, and the site's `hosts` are {:?}", settings.hosts);
        }
        Ok(())
    }
}

/// Adds a host name to `hosts`, up to the number that a message shows.
fn remember_host(hosts: &mut BTreeSet<String>, host: Option<&str>) {
    // Scanners ask for a server by its address, and nginx calls its default server `_`.
    let is_name = |host: &str| !matches!(host, "" | "_") && host.trim_matches(['[', ']']).parse::<IpAddr>().is_err();
    if let Some(host) = host.filter(|host| hosts.len() < HOSTS_SHOWN && !hosts.contains(*host) && is_name(host)) {
        hosts.insert(host.to_owned());
    }
}
