//! What can become of an event.

use serde::Serialize;
use utoipa::ToSchema;

/// What became of an event. The intake explains each status to users, in the OpenAPI document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Counted,
    /// The retry id was seen before.
    Duplicate,
    Bot,
    ForeignHost,
    Late,
    Future,
    /// A cap refused the event.
    OverLimit,
    /// The event was malformed.
    Rejected,
    /// The event waits in the spool while Redis is down.
    Queued,
    Prefetch,
    Ignored,
    /// The retry id was seen before, with other content.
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
