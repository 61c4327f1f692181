//! Which requests are somebody opening a page, and the event that each makes.

use super::line::{Entry, Purpose, Template};
use super::target::Target;
use crate::agent::Kind;
use crate::catalog::sites::host_of;
use crate::engine::{Channel, Event, Status};
use crate::http::parse_address;
use crate::import::report::Skip;
use crate::import::screen::{Screen, Uncounted};
use crate::intake::Client;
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
    pub screen: Screen<'a>,
    pub options: &'a Options,
}

impl Judge<'_> {
    pub fn event(&self, entry: &Entry) -> Result<Event, Uncounted> {
        let Self { screen, options } = self;
        screen.check_time(entry.at)?;
        if !options.all {
            check_page_request(entry)?;
        }

        let user_agent = entry.user_agent.as_deref().unwrap_or_default();
        let agent = screen.core.agents.classify(user_agent);
        let url = PageUrl::parse(&entry.target);
        let host = entry.host.as_deref().and_then(host_of);
        if !options.all {
            let refusal = |skip, status| Err(screen.refusal(skip, Channel::Hits, status, entry.at.timestamp()));
            let is_unknown = entry.user_agent.is_none() || (user_agent.is_empty() && options.allow_no_agent);
            if agent.kind != Kind::Person && !is_unknown && !screen.site.settings.is_app_agent(user_agent) {
                return refusal(Skip::Bot, Status::Bot);
            }
            if screen.is_foreign(&url, host.as_deref()) {
                return refusal(Skip::ForeignHost, Status::ForeignHost);
            }
            if entry.purpose == Purpose::Prefetch {
                return refusal(Skip::Prefetch, Status::Prefetch);
            }
        }
        screen.event(Hit {
            at_millis: entry.at.timestamp_millis(),
            client: self.client(entry)?,
            user_agent,
            agent,
            visitor: None,
            url: &url,
            referrer: entry.referrer.as_deref().unwrap_or_default(),
            host: host.as_deref(),
            properties: Vec::new(),
            action: None,
        })
    }

    pub fn is_crawler(&self, entry: &Entry) -> bool {
        self.screen.core.agents.classify(entry.user_agent.as_deref().unwrap_or_default()).kind == Kind::Bot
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
            None if self.screen.site.settings.has_host(client) => Err(Skip::UnclearClient),
            None => Ok(Client::Name(client)),
        }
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
