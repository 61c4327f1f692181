//! One name for all the spellings of a page, an article, a referrer or a UTM value.
//!
//! Each rule takes a name that is already percent-decoded, and leaves its own results unchanged. So
//! the same rule serves a new event and a name that an earlier release stored.

mod path;
mod session;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use self::path::{ARTICLE_BYTES, article, cut_article, page, without_index};
use crate::tally::Series;
use crate::text;
use crate::time::Step;

const UTM_BYTES: usize = 256;

const PAGES: Series = Series::dimension(0);
const REFERRERS: Series = Series::dimension(1);
const UTM_SOURCES: Series = Series::dimension(2);
const UTM_MEDIUMS: Series = Series::dimension(3);
const UTM_CAMPAIGNS: Series = Series::dimension(4);

/// The top lists whose values these rules name. They name articles too.
pub const NAMED_DIMENSIONS: [Series; 5] = [PAGES, REFERRERS, UTM_SOURCES, UTM_MEDIUMS, UTM_CAMPAIGNS];

/// A pattern for Postgres, which matches at least every name that [`current_name`] changes: one that
/// has more than ASCII, a parameter, a bracket, an escape or punycode.
pub const MAY_BE_OUTDATED: &str = r"[^ -~]|[;(%]|xn--";

/// The name under which a stored key is counted today, or `None` if that is the key itself.
pub fn current_name(series: Series, key: &str) -> Option<String> {
    let name = match series.at(Step::Day) {
        PAGES => page(key.to_owned()),
        REFERRERS => referrer(key),
        UTM_SOURCES | UTM_MEDIUMS | UTM_CAMPAIGNS => utm_value(key),
        Series::ARTICLES => cut_article(&article(key)).to_owned(),
        _ => return None,
    };
    (name != key).then_some(name)
}

/// An ASCII host as people write it. One that only looks like punycode stays as it is.
pub fn referrer(host: &str) -> String {
    if host.contains("xn--")
        && let (written, Ok(())) = idna::domain_to_unicode(host)
    {
        return written;
    }
    host.to_owned()
}

pub fn utm_value(value: &str) -> String {
    text::cleaned(&composed(value), UTM_BYTES)
}

/// Unicode's form C. macOS, for one, writes an accented letter as two characters.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}

#[cfg(test)]
mod tests;
