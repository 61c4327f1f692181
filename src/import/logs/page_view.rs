//! Which requests are somebody opening a page, and the event that each makes.

use chrono::Datelike;

use super::line::{Entry, Purpose, Template};
use super::target::Target;
use crate::agent::Kind;
use crate::catalog::Core;
use crate::catalog::sites::{Site, host_of};
use crate::engine::{Channel, Event, Status};
use crate::http::parse_address;
use crate::import::report::Skip;
use crate::intake::{Client, FUTURE_SECONDS};
use crate::time::Step;
use crate::traffic::{Hit, PageUrl};

/// What a log cannot say about itself.
#[derive(clap::Args)]
#[group(id = "log_options")]
pub struct Options {
    /// The layout of a log that is not recognised, as nginx's log_format or Apache's LogFormat has it
    #[arg(long, value_name = "STRING")]
    pub format: Option<Template>,
    /// Count every line that has a method and a path, not only people's successful GETs of pages
    #[arg(long)]
    pub all: bool,
    /// Take a line with no user agent for a person's, as in Traefik's default log
    #[arg(long)]
    allow_no_agent: bool,
    /// Which is the visitor, where a line has two addresses and either could be
    #[arg(long)]
    client: Option<Place>,
}

impl Options {
    pub fn names_the_client(&self) -> bool {
        self.client.is_some()
    }

    pub fn is_any_given(&self) -> bool {
        self.format.is_some() || self.all || self.allow_no_agent || self.client.is_some()
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Place {
    First,
    Last,
}

pub struct Judge<'a> {
    pub core: &'a Core,
    pub site: &'a Site,
    pub options: &'a Options,
    /// Keys and retention go by this time, so that midnight splits no visitor of a long import.
    pub started: i64,
}

pub struct Uncounted {
    pub skip: Skip,
    /// For a page view that the live routes would also have refused.
    pub intake: Option<Box<Event>>,
}

impl Judge<'_> {
    pub fn event(&self, entry: &Entry) -> Result<Event, Uncounted> {
        let Self { core, site, options, started } = *self;
        let (at, now) = (entry.at.timestamp(), core.clock.seconds());
        if entry.at.year() < 1990 {
            return Err(Skip::BadTime.into());
        }
        if at > now + FUTURE_SECONDS {
            return Err(self.refusal(Skip::Future, Status::Future, now));
        }
        if !options.all {
            check_page_request(entry)?;
        }

        let user_agent = entry.user_agent.as_deref().unwrap_or_default();
        let agent = core.agents.classify(user_agent);
        let url = PageUrl::parse(&entry.target);
        let host = entry.host.as_deref().and_then(host_of);
        if !options.all {
            let is_unknown = entry.user_agent.is_none() || (user_agent.is_empty() && options.allow_no_agent);
            if agent.kind != Kind::Person && !is_unknown && !site.settings.is_app_agent(user_agent) {
                return Err(self.refusal(Skip::Bot, Status::Bot, at));
            }
            let is_foreign = |host: &str| !site.settings.hosts.is_empty() && !site.settings.has_host(host);
            if url.host.as_deref().or(host.as_deref()).is_some_and(is_foreign) {
                return Err(self.refusal(Skip::ForeignHost, Status::ForeignHost, at));
            }
            if entry.purpose == Purpose::Prefetch {
                return Err(self.refusal(Skip::Prefetch, Status::Prefetch, at));
            }
        }
        let client = self.client(entry)?;
        let is_from_ignored = matches!(client, Client::Address(address) if site.settings.ignores_address(address));
        if is_from_ignored || url.is_ignored(&site.settings) {
            return Err(self.refusal(Skip::Ignored, Status::Ignored, at));
        }
        let hit = Hit {
            at_millis: entry.at.timestamp_millis(),
            client,
            user_agent,
            agent,
            visitor: None,
            url: &url,
            referrer: entry.referrer.as_deref().unwrap_or_default(),
            host: host.as_deref(),
            properties: Vec::new(),
            action: None,
        };
        Ok(hit.into_event(core, site, started))
    }

    pub fn is_crawler(&self, entry: &Entry) -> bool {
        self.core.agents.classify(entry.user_agent.as_deref().unwrap_or_default()).kind == Kind::Bot
    }

    fn client<'e>(&self, entry: &'e Entry) -> Result<Client<'e>, Skip> {
        let client = match (entry.rival_client, self.options.client) {
            (None, Some(Place::Last)) => entry.forwarded_client.as_deref().unwrap_or(&entry.client),
            (None, _) | (_, Some(Place::First)) => &entry.client,
            (Some(last), Some(Place::Last)) => last,
            (Some(_), None) => return Err(Skip::UnclearClient),
        };
        match parse_address(client) {
            Some(address) => Ok(Client::Address(address)),
            // This is the site's own name in the client's place, which would make all visitors one.
            None if self.site.settings.has_host(client) => Err(Skip::UnclearClient),
            None => Ok(Client::Name(client)),
        }
    }

    fn refusal(&self, skip: Skip, status: Status, time: i64) -> Uncounted {
        let intake = Event::uncounted(Channel::Hits, Step::Day.floor(time, self.site.zone()), status);
        Uncounted { skip, intake: Some(Box::new(intake)) }
    }
}

impl From<Skip> for Uncounted {
    fn from(skip: Skip) -> Self {
        Self { skip, intake: None }
    }
}

fn check_page_request(entry: &Entry) -> Result<(), Skip> {
    if entry.method != "GET" {
        return Err(Skip::NotGet);
    }
    if !entry.is_successful() {
        return Err(Skip::Unsuccessful);
    }
    match (Target::of(&entry.target), entry.purpose) {
        (Target::File, _) => Err(Skip::NotAPage),
        (Target::Data, _) | (_, Purpose::Resource) | (Target::LikelyData, Purpose::Unknown) => Err(Skip::Data),
        _ => Ok(()),
    }
}
