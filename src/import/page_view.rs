//! Which requests are somebody opening a page, and the event that each makes.

use std::sync::LazyLock;

use chrono::Datelike;

use super::line::Entry;
use super::report::Skip;
use crate::agent::Kind;
use crate::app::Core;
use crate::http::parse_address;
use crate::intake::{Client, FUTURE_SECONDS};
use crate::sites::{Site, host_of};
use crate::tally::{Channel, Event, Status};
use crate::time::Step;
use crate::traffic::{Hit, PageUrl};

/// What pages load, and what people download. Listing pages' endings instead would lose
/// `/releases/1.2` and `/people/ann.lee`.
const NOT_PAGES: &str = "
    css js mjs map json xml xsl rss atom rdf txt wasm webmanifest
    png jpg jpeg gif webp avif heic svg svgz ico bmp tif tiff cur woff woff2 ttf otf eot
    mp3 mp4 m4a m4v m4s m3u8 ts mpd ogg ogv opus wav flac webm mov avi mkv flv swf vtt
    pdf doc docx xls xlsx ppt pptx odt ods csv epub
    zip gz tgz bz2 xz zst 7z rar tar jar gem whl deb rpm apk dmg exe msi iso bin";

static ENDINGS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| NOT_PAGES.split_whitespace().collect());

pub struct Judge<'a> {
    pub core: &'a Core,
    pub site: &'a Site,
    /// Whether every request counts.
    pub all: bool,
}

pub struct Uncounted {
    pub skip: Skip,
    /// For a page view that the live routes would also have refused.
    pub intake: Option<Event>,
}

impl Judge<'_> {
    pub fn event(&self, entry: &Entry) -> Result<Event, Uncounted> {
        let Self { core, site, all } = *self;
        let (at, now) = (entry.at.timestamp(), core.clock.seconds());
        let skip = |skip| Err(Uncounted { skip, intake: None });
        let refuse = |skip, status, time| {
            let intake = Event::uncounted(Channel::Hits, Step::Day.floor(time, site.zone()), status);
            Err(Uncounted { skip, intake: Some(intake) })
        };
        match entry.status {
            _ if entry.at.year() < 1990 => return skip(Skip::BadTime),
            _ if at > now + FUTURE_SECONDS => return refuse(Skip::Future, Status::Future, now),
            _ if all => {}
            _ if entry.method != "GET" => return skip(Skip::NotGet),
            // A 304 is a page shown from the browser's cache.
            200..300 | 304 if is_page(&entry.target) => {}
            200..300 | 304 => return skip(Skip::NotAPage),
            _ => return skip(Skip::Unsuccessful),
        }

        let user_agent = entry.user_agent.as_deref().unwrap_or_default();
        let agent = core.agents.classify(user_agent);
        if !all && entry.user_agent.is_some() && agent.kind != Kind::Person {
            return refuse(Skip::Bot, Status::Bot, at);
        }
        let url = PageUrl::parse(&entry.target);
        let host = entry.host.as_deref().and_then(host_of);
        let is_foreign = |host: &str| !site.settings.hosts.is_empty() && !site.settings.has_host(host);
        if !all && url.host.as_deref().or(host.as_deref()).is_some_and(is_foreign) {
            return refuse(Skip::ForeignHost, Status::ForeignHost, at);
        }
        let hit = Hit {
            at,
            client: parse_address(&entry.client).map_or(Client::Name(&entry.client), Client::Address),
            user_agent,
            agent,
            visitor: None,
            url: &url,
            referrer: entry.referrer.as_deref().unwrap_or_default(),
            host: host.as_deref(),
        };
        Ok(hit.event(core, site, now))
    }
}

fn is_page(target: &str) -> bool {
    let path = target.split(['?', '#', ';']).next().unwrap_or_default();
    let ending = path.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
    !path.starts_with("/.well-known/") && !ending.is_some_and(|ending| ENDINGS.contains(&*ending))
}

#[cfg(test)]
mod tests {
    use super::is_page;

    #[test]
    fn a_path_is_a_page_unless_its_ending_says_otherwise() {
        for page in ["/", "/a.html", "/a.php?image=b.png", "/releases/1.2", "/tags/node.js/"] {
            assert!(is_page(page), "{page}");
        }
        for other in ["/a.css?v=2", "/IMG_1.JPG", "/robots.txt", "/a.js;jsessionid=1", "/.well-known/acme-challenge/a"]
        {
            assert!(!is_page(other), "{other}");
        }
    }
}
