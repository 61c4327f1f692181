//! What can become of an event.

use serde::Serialize;
use utoipa::ToSchema;

/// What became of an event. The HTTP status is 200, unless another is given here.
///
/// - `counted`: it is in the figures.
/// - `queued` (202): Redis is away, and the event is safe on disk, so do not send it again. When it is replayed, it can
///   still turn out to be a `duplicate`, a `conflict`, or for a new article `over_limit`.
/// - `duplicate`: its `id` was seen before, perhaps in the same batch.
/// - `bot`: it came from a crawler, an AI assistant's fetcher or a headless browser. curl and HTTP libraries count when
///   they call by themselves, but are bots when `user_agent` names them. The site's `app_agents` are never bots.
/// - `prefetch`: a browser sent it ahead of time, so that `Sec-Purpose`, `Purpose`, `X-Purpose` or `X-Moz` says
///   `prefetch`, `prerender` or `preview`.
/// - `foreign_host`: the site has `hosts`, there is no key, and the `Origin` (or else the `Referer`) or an absolute
///   `url` names another host. With neither header, or only `Origin: null`, an absolute `url` must name the host.
/// - `ignored`: its address is in the site's `ignore_ips`, or its page is in `ignore_pages`. An article's id is matched
///   as a page.
/// - `late`: it is a view over 7 days old, or a count that is older than its counter takes. Hits and named events are
///   never late.
/// - `future`: its time is more than 5 minutes ahead.
/// - `over_limit`: it is a view of a new article without a key, past the site's `max_new_articles_per_day` or the
///   client's share of that.
/// - `rejected` (400), `conflict` (409), `rate_limited` (429): it is malformed, its `id` is known with other content,
///   or the rate limit refused it. The sender gets an error, so these show only in `/stats/intake`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Counted,
    Duplicate,
    Bot,
    ForeignHost,
    Late,
    Future,
    OverLimit,
    Rejected,
    Queued,
    Prefetch,
    Ignored,
    Conflict,
    RateLimited,
}

impl Status {
    pub const ALL: [Self; 13] = [
        Self::Counted,
        Self::Duplicate,
        Self::Bot,
        Self::ForeignHost,
        Self::Late,
        Self::Future,
        Self::OverLimit,
        Self::Rejected,
        Self::Queued,
        Self::Prefetch,
        Self::Ignored,
        Self::Conflict,
        Self::RateLimited,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Counted => "counted",
            Self::Duplicate => "duplicate",
            Self::Bot => "bot",
            Self::ForeignHost => "foreign_host",
            Self::Late => "late",
            Self::Future => "future",
            Self::OverLimit => "over_limit",
            Self::Rejected => "rejected",
            Self::Queued => "queued",
            Self::Prefetch => "prefetch",
            Self::Ignored => "ignored",
            Self::Conflict => "conflict",
            Self::RateLimited => "rate_limited",
        }
    }
}
