//! One name for all the spellings of a page, an article, a referrer or a UTM value.
//!
//! Each rule takes a name that is already percent-decoded, and leaves its own results unchanged. So
//! the same rule serves a new event and a name that an earlier release stored.

mod path;
mod search;
mod session;
mod typed;

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use self::path::{ARTICLE_BYTES, article, cut_article, page, without_index};
pub use self::search::Search;
pub use self::typed::{Pattern, typed_page};
use crate::text;

/// The name of a missing value.
pub const NONE: &str = "(none)";
const UTM_BYTES: usize = 256;

/// A long name may have been cut in the middle of its last escape.
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("%[[:xdigit:]]([[:xdigit:]]|$)").expect("a valid pattern"));

/// An ASCII host as people write it. One that only looks like punycode stays as it is.
pub fn referrer(host: &str) -> String {
    if host.contains("xn--")
        && let (written, Ok(())) = idna::domain_to_unicode(host)
    {
        return written;
    }
    host.to_owned()
}

/// The name of a referring host in its top list.
pub fn referring_host(host: &str) -> String {
    referrer(without_www(host))
}

pub fn without_www(host: &str) -> &str {
    host.strip_prefix("www.").unwrap_or(host)
}

/// The name of an event or a property, or a property's value.
pub fn label(text: &str) -> Cow<'_, str> {
    composed(text.trim())
}

pub fn utm_value(value: &str) -> String {
    let value = text::cleaned(&composed(value), UTM_BYTES);
    with_upper_case_escapes(&value).unwrap_or(value)
}

/// Escapes of another encoding than UTF-8 are left in a name, and clients write them in either case.
/// `None` for a name that has no such escapes.
fn with_upper_case_escapes(name: &str) -> Option<String> {
    let has_any = name.contains('%') && percent_decode_str(name).decode_utf8().is_err();
    has_any.then(|| ESCAPE.replace_all(name, |escape: &Captures| escape[0].to_ascii_uppercase()).into_owned())
}

/// Unicode's form C. macOS, for one, writes an accented letter as two characters.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}
