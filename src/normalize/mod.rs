//! Normalizes pages, articles, referrers and UTM values, so that all spellings of a value count under one name.
//!
//! Each function takes text that is already percent-decoded, and is idempotent. So it can be applied both to a
//! new event and to a stored name.

mod click_id;
mod host;
mod input;
mod path;
mod pattern;
mod search;
mod session;

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use self::click_id::without_click_ids;
pub use self::click_id::{click_service, is_click_id, is_paid_click};
pub use self::host::{host_and_parents, is_registry_suffix, is_same_site, is_under, subdomain_labels, untranslated};
pub use self::input::page_from_input;
pub use self::path::{ARTICLE_BYTES, article, page, truncate_article};
pub use self::pattern::Pattern;
pub use self::search::Search;
use crate::text;

/// The name of a missing value.
pub const NONE: &str = "(none)";
const MAX_UTM_BYTES: usize = 256;
/// These characters have a meaning in a name, so they stay percent-encoded.
const RESERVED: &[u8] = b"%/?#&=;()*";

/// Decodes a punycode host to Unicode. A host that is not valid punycode is unchanged.
pub fn referrer(host: &str) -> String {
    // On such short text, `contains` takes longer to set up than to search.
    if host.as_bytes().windows(4).any(|bytes| bytes == b"xn--")
        && let (unicode, Ok(())) = idna::domain_to_unicode(host)
    {
        return unicode;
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

/// Normalizes the name of an event or a property, or a property's value.
pub fn label(text: &str) -> Cow<'_, str> {
    nfc(text.trim())
}

pub fn utm_value(value: &str) -> String {
    let value = text::sanitize(&without_click_ids(&nfc(value)), MAX_UTM_BYTES);
    normalize_escapes(&value).unwrap_or(value)
}

/// Percent-encodes control characters, and the `reserved` characters that would start another part of the URL.
pub fn push_escaped(name: &mut String, text: &str, reserved: &[char]) {
    for character in text.chars() {
        if character.is_ascii_control() || reserved.contains(&character) {
            name.push_str(percent_encoding::percent_encode_byte(character as u8));
        } else {
            name.push(character);
        }
    }
}

/// Gives one spelling to percent escapes that are not UTF-8, and so were left undecoded. Returns `None` if the
/// name has no such escapes.
///
/// Clients write the hex digits in either case, so they are made upper case. In GBK and Shift JIS a character's
/// second byte can be printable ASCII, which only some clients escape, so that byte is decoded.
fn normalize_escapes(name: &str) -> Option<String> {
    let is_undecoded = |text: &str| text.contains('%') && percent_decode_str(text).decode_utf8().is_err();
    if !is_undecoded(name) {
        return None;
    }
    let mut normalized = String::with_capacity(name.len());
    for part in name.split_inclusive(['/', '?', '&', '#']) {
        // In a part that was decoded earlier, anything that looks like an escape is literal text.
        let mut may_decode = is_undecoded(part);
        let mut pieces = part.split('%');
        normalized.extend(pieces.next());
        for piece in pieces {
            let digits = piece.bytes().take(2).take_while(u8::is_ascii_hexdigit).count();
            let (escape, rest) = piece.split_at(digits);
            // Stop decoding after a stray `%`: a decoded hex digit could join it to form a new escape.
            may_decode &= digits == 2;
            match u8::from_str_radix(escape, 16) {
                Ok(byte) if may_decode && byte.is_ascii_graphic() && !RESERVED.contains(&byte) => {
                    normalized.push(byte.into())
                }
                // A long name may have been cut in the middle of its last escape.
                _ if digits == 2 || rest.is_empty() => normalized.extend(["%", &escape.to_ascii_uppercase()]),
                _ => normalized.extend(["%", escape]),
            }
            normalized.push_str(rest);
        }
    }
    Some(normalized)
}

/// Unicode normalization form C. It is needed because macOS, for example, writes `é` as two characters.
fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}
