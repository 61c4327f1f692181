//! Removes session ids, which servers write into the paths of visitors who have no cookie yet.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

/// A session parameter after a semicolon, as in `/cart.jsp;jsessionid=1A2B`.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        # jsessionid, PHPSESSID, ASP.NET_SessionId, ASPSESSIONIDQQGG and the like; then ColdFusion's pair.
        [a-z0-9_.$-]* sess(ion)?[_.-]?(id|token|key) [a-z0-9_.$-]* (=.*)? | cf(id|token)=.*
        # `sid` or `session` may also identify a story or a talk, so these need a value as long as a token.
        | (sid|sess|j?session|pgid|oscsid|zenid)=.{16,}
        ",
    )
});

/// A path segment in which ASP.NET writes its session, anonymous and forms tickets, such as `(X(1)S(lit3py55t21z))`.
/// Early versions wrote a bare id in parentheses.
static SEGMENT: LazyLock<Regex> =
    LazyLock::new(|| rule(r"\( ( x\(1\) | s\([a-z0-9_-]+\) | [af]\([a-z0-9_-]{16,}\) )+ \) | \( [a-z0-5]{24} \)"));

/// Returns `None` if the path has no session id.
pub fn without_sessions(path: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        let mut parts = segment.split(';');
        let mut kept = parts.next().unwrap_or_default().to_owned();
        for parameter in parts.filter(|parameter| !PARAMETER.is_match(parameter)) {
            kept.push(';');
            kept.push_str(parameter);
        }
        let was_only_an_id = kept.is_empty() && !segment.is_empty();
        if !was_only_an_id && !SEGMENT.is_match(&kept) {
            segments.push(kept);
        }
    }
    let shorter = segments.join("/");
    (shorter != path).then_some(shorter)
}

/// Builds a regex that must match the whole text, in any letter case.
fn rule(pattern: &str) -> Regex {
    let mut rule = RegexBuilder::new(&format!("^({pattern})$"));
    rule.ignore_whitespace(true).case_insensitive(true).build().expect("the rules are valid patterns")
}
