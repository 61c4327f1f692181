//! Pages and patterns as people type them into a filter, a goal or a setting.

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

/// Text in which `*` stands for any run of characters, slashes too.
#[derive(Clone, Copy)]
pub struct Pattern<'a>(pub &'a str);

impl<'a> Pattern<'a> {
    /// The pattern as plain text, if it has no `*`.
    pub fn literal(self) -> Option<&'a str> {
        (!self.0.contains('*')).then_some(self.0)
    }

    pub fn matches(self, text: &str) -> bool {
        // Compare the prefix before searching for a star, since most texts already differ there.
        let same = self.0.bytes().zip(text.bytes()).take_while(|(own, other)| own == other && *own != b'*').count();
        if self.0.as_bytes().get(same) != Some(&b'*') {
            return self.0 == text;
        }
        let (start, wild) = (&self.0[..same], &self.0[same + 1..]);
        let (middle, end) = wild.rsplit_once('*').unwrap_or(("", wild));
        let Some(mut rest) = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
        // Each part's first match leaves the most room for the later parts, so no backtracking is needed.
        for part in middle.split('*').filter(|part| !part.is_empty()) {
            let Some((_, after)) = rest.split_once(part) else { return false };
            rest = after;
        }
        true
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

    #[test]
    fn only_a_star_is_special_in_a_pattern() {
        for (pattern, text, matches) in [
            ("/blog/*", "/blog/a/b", true),
            ("/blog/*", "/blog", false),
            ("*", "", true),
            ("a*a", "a", false),
            ("*a*b*", "xbxax", false),
            ("/*/x*é", "/a/b/xé", true),
            ("/a.c?%_", "/abcd%_", false),
        ] {
            assert_eq!(Pattern(pattern).matches(text), matches, "{pattern} {text}");
        }
    }
}
