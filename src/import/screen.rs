//! What keeps any imported row from counting, whichever file it is from.

use chrono::{DateTime, Datelike, Utc};

use super::report::Skip;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::engine::{Channel, Event, Imported, Status};
use crate::error::Result;
use crate::intake::{Client, FUTURE_SECONDS};
use crate::time::Step;
use crate::traffic::{Hit, PageUrl};

pub struct Screen<'a> {
    pub core: &'a Core,
    pub site: &'a Site,
    /// Keys and retention go by this time, so that midnight splits no visitor of a long import.
    started: i64,
    imported: Imported,
}

pub struct Uncounted {
    pub skip: Skip,
    /// For a row that the live routes would also have refused.
    pub intake: Option<Box<Event>>,
}

impl<'a> Screen<'a> {
    pub async fn new(core: &'a Core, site: &'a Site) -> Result<Self> {
        let imported = core.engine.imported_days(site.reference()).await?;
        Ok(Self { core, site, started: core.clock.seconds(), imported })
    }

    pub fn check_time(&self, at: DateTime<Utc>) -> Result<(), Uncounted> {
        let now = self.core.clock.seconds();
        if at.year() < 1990 {
            return Err(Skip::BadTime.into());
        }
        if at.timestamp() > now + FUTURE_SECONDS {
            return Err(self.refusal(Skip::Future, Channel::Hits, Status::Future, now));
        }
        Ok(())
    }

    /// `host` is the one that the row names apart from its URL.
    pub fn is_foreign(&self, url: &PageUrl, host: Option<&str>) -> bool {
        let settings = &self.site.settings;
        url.host.as_deref().or(host).is_some_and(|host| !settings.hosts.is_empty() && !settings.has_host(host))
    }

    pub fn event(&self, hit: Hit) -> Result<Event, Uncounted> {
        let settings = &self.site.settings;
        let is_from_ignored = matches!(hit.client, Client::Address(address) if settings.ignores_address(address));
        if is_from_ignored || hit.url.is_ignored(settings) {
            let channel = if hit.action.is_some() { Channel::Events } else { Channel::Hits };
            return Err(self.refusal(Skip::Ignored, channel, Status::Ignored, hit.at_millis.div_euclid(1000)));
        }
        let event = hit.into_event(self.core, self.site, self.started);
        if !self.imported.series_on(event.day).is_empty() {
            return Err(Skip::DayOfTotals.into());
        }
        Ok(event)
    }

    pub fn refusal(&self, skip: Skip, channel: Channel, status: Status, time: i64) -> Uncounted {
        let intake = Event::uncounted(channel, Step::Day.floor(time, self.site.zone()), status);
        Uncounted { skip, intake: Some(Box::new(intake)) }
    }
}

impl From<Skip> for Uncounted {
    fn from(skip: Skip) -> Self {
        Self { skip, intake: None }
    }
}
