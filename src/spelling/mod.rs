//! One name for all the spellings of a page, an article, a referrer or a UTM value.
//!
//! Each rule takes a name that is already percent-decoded, and leaves its own results unchanged. So
//! the same rule serves a new event and a name that an earlier release stored.

mod path;
mod search;
mod session;
mod typed;

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use self::path::{ARTICLE_BYTES, article, cut_article, page, without_index};
pub use self::search::Search;
pub use self::typed::{Pattern, typed_page};
use crate::text;

/// The name of a missing value.
pub const NONE: &str = "(none)";
const UTM_BYTES: usize = 256;
/// These mean something in a name, so their escapes stay.
const RESERVED: &[u8] = b"%/?#&=;()*";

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
    with_plain_escapes(&value).unwrap_or(value)
}

/// Escapes of another encoding than UTF-8 are left in a name. Clients write them in either case, and where a
/// character's second byte is a letter, as in GBK and Shift JIS, some escape that too.
/// `None` for a name that has no such escapes.
fn with_plain_escapes(name: &str) -> Option<String> {
    let is_undecoded = |text: &str| text.contains('%') && percent_decode_str(text).decode_utf8().is_err();
    if !is_undecoded(name) {
        return None;
    }
    let mut plain = String::with_capacity(name.len());
    for part in name.split_inclusive(['/', '?', '&', '#']) {
        // The other parts have been decoded, so what looks like an escape in them is their own text.
        let mut may_decode = is_undecoded(part);
        let mut pieces = part.split('%');
        plain.extend(pieces.next());
        for piece in pieces {
            let digits = piece.bytes().take(2).take_while(u8::is_ascii_hexdigit).count();
            let (escape, rest) = piece.split_at(digits);
            // After a stray `%`, a decoded digit could make an escape of it.
            may_decode &= digits == 2;
            match u8::from_str_radix(escape, 16) {
                Ok(byte) if may_decode && byte.is_ascii_graphic() && !RESERVED.contains(&byte) => {
                    plain.push(byte.into())
                }
                // A long name may have been cut in the middle of its last escape.
                _ if digits == 2 || rest.is_empty() => plain.extend(["%", &escape.to_ascii_uppercase()]),
                _ => plain.extend(["%", escape]),
            }
            plain.push_str(rest);
        }
    }
    Some(plain)
}

/// Unicode's form C. macOS, for one, writes an accented letter as two characters.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}
