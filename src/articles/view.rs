//! Turns a request into an article view, and normalizes article ids.

use std::borrow::Cow;

use crate::catalog::sites::Site;
use crate::error::{Error, Result};
use crate::http::{Call, Form, network_of};
use crate::intake::{Arrival, Sender};
use crate::ledger::{Event, Increment, Status};
use crate::normalize::ARTICLE_BYTES;
use crate::time::{DAY, Step};
use crate::{channel, normalize, series, text};

const MAX_LATE_SECONDS: i64 = 7 * DAY;

/// The canonical spelling of an id.
pub fn article_id(decoded: &str) -> Result<Cow<'_, str>> {
    article_id_in("article_id", decoded)
}

/// Like [`article_id`], with errors that name `field`.
pub fn article_id_in<'a>(field: &str, decoded: &'a str) -> Result<Cow<'a, str>> {
    if decoded.is_empty() {
        return Err(Error::field(field, "is empty"));
    }
    let id = normalize::article(decoded);
    if id.len() <= ARTICLE_BYTES {
        text::validate(field, &id, ARTICLE_BYTES)?;
        return Ok(id);
    }
    // Unicode normalization lengthens a few letters. An id that fitted as it was sent is truncated, not refused.
    text::validate(field, decoded.trim_matches('/'), ARTICLE_BYTES)?;
    Ok(normalize::truncate_article(&id).to_owned().into())
}

/// The article that a page's name stands for.
pub fn article_of_page(page: &str) -> &str {
    normalize::truncate_article(page)
}

/// The view that a request's fields describe. `url_host` is the host of the page, if the request names a page.
pub fn read_view(call: &Call, site: &Site, form: &Form, article: &str, url_host: Option<&str>) -> Result<Event> {
    let arrival = Arrival::read(call, site, channel::VIEWS, form)?;
    let sender = Sender::read(call, site, form, url_host)?;
    let arrival = arrival.with_content(call, || (article, sender.as_given()));
    let refusal = sender.refusal.or_else(|| is_ignored(site, article).then_some(Status::Ignored));
    Ok(arrival.event(site, arrival.now - MAX_LATE_SECONDS, refusal, || {
        let secret = call.app.secret_for(site, arrival.at, arrival.now);
        // Without a key, anybody could name as many readers as they liked.
        let visitor = match sender.visitor.filter(|_| call.is_trusted()) {
            Some(visitor) => secret.hash(&[b"visitor", visitor.as_bytes()]),
            None => secret.hash(&[b"network", &network_of(sender.address).octets()]),
        };
        let day = Step::Day.floor(arrival.at, site.zone());
        Event {
            visitor,
            ..Event::counted(channel::VIEWS, day, vec![Increment::new(series::ARTICLES, day, article.to_owned())])
        }
    }))
}

/// An article is ignored if the page of the same name is in `ignore_pages`.
fn is_ignored(site: &Site, article: &str) -> bool {
    !site.settings.ignore_pages.is_empty()
        && site.settings.ignores_page(&format!("/{}", article.trim_start_matches('/')))
}
