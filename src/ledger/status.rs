//! What can become of an event.

use serde::Serialize;
use utoipa::ToSchema;

/// What became of an event.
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
    /// Malformed. The caller gets an error instead of this status.
    Rejected,
    /// On disk, waiting for Redis. The intake shows what became of it afterwards.
    Queued,
    /// Fetched by a browser ahead of time, for a page that nobody has seen yet.
    Prefetch,
    /// From an address or on a page that the site's settings leave out.
    Ignored,
    /// Its id is known, with other content.
    Conflict,
    /// A beacon that the rate limit refused. The caller gets 429 instead of this status.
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
