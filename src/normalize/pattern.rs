//! The wildcard patterns of filters, goals and settings.

/// Text in which `*` stands for any run of characters, slashes too.
#[derive(Clone, Copy)]
pub struct Pattern<'a>(pub &'a str);

impl Pattern<'_> {
    pub fn matches(self, text: &str) -> bool {
        // Compare the prefix before searching for a star, since most texts already differ there.
        let common = self.0.bytes().zip(text.bytes()).take_while(|(own, other)| own == other && *own != b'*').count();
        if self.0.as_bytes().get(common) != Some(&b'*') {
            return self.0 == text;
        }
        let (start, after_star) = (&self.0[..common], &self.0[common + 1..]);
        let (middle, end) = after_star.rsplit_once('*').unwrap_or(("", after_star));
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
