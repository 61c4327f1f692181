//! The checks and conversions that the log and Umami importers both apply to each row.

use chrono::{DateTime, Datelike, Utc};

use super::report::Skip;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::intake::{Client, FUTURE_SECONDS};
use crate::ledger::{Channel, Event, Status};
use crate::time::Step;
use crate::traffic::{Hit, PageUrl};

/// The site that is being imported into, and when the import started.
pub struct ImportContext<'a> {
    pub core: &'a Core,
    pub site: &'a Site,
    /// When the import started, in Unix seconds. Hash keys and retention use this time instead of the clock, so that a
    /// visitor keeps one hash even if the import runs past midnight.
    pub started: i64,
}

impl<'a> ImportContext<'a> {
    pub fn new(core: &'a Core, site: &'a Site) -> Self {
        Self { core, site, started: core.clock.seconds() }
    }

    pub fn check_time(&self, at: DateTime<Utc>) -> Result<(), Skip> {
        if at.year() < 1990 {
            return Err(Skip::BadTime);
        }
        if at.timestamp() > self.core.clock.seconds() + FUTURE_SECONDS {
            return Err(Skip::Future);
        }
        Ok(())
    }

    /// Whether the page is on a host that is not the site's. `host` is the row's host field, which is used if the URL
    /// has no host.
    pub fn is_foreign(&self, url: &PageUrl, host: Option<&str>) -> bool {
        let settings = &self.site.settings;
        url.host.as_deref().or(host).is_some_and(|host| !settings.hosts.is_empty() && !settings.has_host(host))
    }

    /// Whether the site's settings exclude the client's address or the page.
    pub fn is_ignored(&self, client: &Client, url: &PageUrl) -> bool {
        let settings = &self.site.settings;
        matches!(client, Client::Address(address) if settings.ignores_address(*address)) || url.is_ignored(settings)
    }

    /// The start of the hour that contains `at`, in the site's time zone.
    pub fn hour(&self, at: i64) -> i64 {
        Step::Hour.floor(at, self.site.zone())
    }

    pub fn event(&self, hit: Hit) -> Event {
        hit.into_event(self.core, self.site, self.started)
    }

    /// An event that counts nothing, but shows in `/stats/intake` why a row was dropped, as it would for a live hit.
    pub fn uncounted_event(&self, channel: Channel, status: Status, at: i64) -> Event {
        Event::uncounted(channel, Step::Day.floor(at.min(self.started), self.site.zone()), status)
    }
}
