//! Normalizes a page that a user has typed into a filter, a goal or a setting.

use percent_encoding::percent_decode_str;

use super::{nfc, normalize_escapes, without_index};

/// The stored name of a page that a user typed, perhaps as a full URL, with a final slash, or percent-encoded.
/// A stored name is unchanged, and so are `(other)` and `(none)`.
pub fn page_from_input(text: &str) -> String {
    if text.starts_with('(') && text.ends_with(')') {
        return text.to_owned();
    }
    let text = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '*']) => rest.find('/').map_or("/", |start| &rest[start..]),
        _ => text,
    };
    let (path, rest) = text.split_at(text.find(['?', '#']).unwrap_or(text.len()));
    let segments: Vec<String> = without_index(path).trim_end_matches('/').split('/').map(unescaped).collect();
    let path = segments.join("/");
    let root = if path.starts_with(['/', '*']) { "" } else { "/" };
    nfc(&[root, &path, rest].concat()).into_owned()
}

/// Decodes a path segment, unless it holds a character that stored names keep percent-encoded.
fn unescaped(segment: &str) -> String {
    match percent_decode_str(segment).decode_utf8() {
        Ok(decoded) if !decoded.contains(|c: char| c.is_ascii_control() || "/?#*".contains(c)) => decoded.into_owned(),
        _ => normalize_escapes(segment).unwrap_or_else(|| segment.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_page_gets_its_name() {
        for (typed, name) in [
            ("/thanks/", "/thanks"),
            ("thanks", "/thanks"),
            ("https://example.com/thanks/index.html", "/thanks"),
            ("https://example.com", "/"),
            ("/", "/"),
            ("/caf%C3%A9/a%20b", "/café/a b"),
            ("/cafe\u{301}", "/café"),
            ("/a%2Fb/%D6%D0", "/a%2Fb/%D6%D0"),
            ("/item?id=a/", "/item?id=a/"),
            ("/go/https://example.com", "/go/https://example.com"),
            ("*.pdf", "*.pdf"),
            ("(other)", "(other)"),
        ] {
            assert_eq!(page_from_input(typed), name);
        }
    }
}
