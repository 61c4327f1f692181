//! What a request was for, in logs that have its headers.

/// What the headers say that a request was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchKind {
    /// The log has no such headers.
    Unknown,
    Page,
    /// A page that nobody has opened yet.
    Prefetch,
    /// Something that a page or a program loads.
    Resource,
}

/// A header that is not logged or is empty is `None`.
pub struct Headers<'a> {
    /// Of the answer.
    pub content_type: Option<&'a str>,
    pub destination: Option<&'a str>,
    pub mode: Option<&'a str>,
    /// `Sec-Purpose`, or one of the headers that browsers had before it.
    pub purposes: &'a [Option<&'a str>],
}

impl Headers<'_> {
    pub fn fetch_kind(&self) -> FetchKind {
        let is_html = self.content_type.map(|kind| {
            let kind = kind.split(';').next().unwrap_or_default().trim();
            kind.eq_ignore_ascii_case("text/html") || kind.eq_ignore_ascii_case("application/xhtml+xml")
        });
        // A navigation that a service worker passes on has no destination.
        let is_document = self
            .destination
            .map(|destination| destination == "document" || (destination == "empty" && self.mode == Some("navigate")));
        let means_prefetch =
            |purpose: &&str| ["prefetch", "prerender", "preview"].iter().any(|word| purpose.contains(word));
        let is_prefetch = self.purposes.iter().flatten().any(means_prefetch);
        match (is_html, is_document) {
            (Some(false), _) => FetchKind::Resource,
            _ if is_prefetch => FetchKind::Prefetch,
            (_, Some(false)) => FetchKind::Resource,
            (None, None) => FetchKind::Unknown,
            _ => FetchKind::Page,
        }
    }
}
