//! What a hit can say about itself.

use super::Series;

/// The codes are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    Page = 0,
    Referrer = 1,
    UtmSource = 2,
    UtmMedium = 3,
    UtmCampaign = 4,
    Browser = 5,
    Os = 6,
    Device = 7,
    Country = 8,
    Host = 9,
    UtmContent = 10,
    UtmTerm = 11,
    Ref = 12,
    /// The name of what happened, in a record that is not of a page view.
    Event = 13,
}

impl Dimension {
    /// Those that have a top list. A record can hold the others too, but nothing tallies them.
    pub const RANKED: [Self; 9] = [
        Self::Page,
        Self::Referrer,
        Self::UtmSource,
        Self::UtmMedium,
        Self::UtmCampaign,
        Self::Browser,
        Self::Os,
        Self::Device,
        Self::Country,
    ];
    const UNRANKED: [Self; 5] = [Self::Host, Self::UtmContent, Self::UtmTerm, Self::Ref, Self::Event];

    /// The ranked ones whose values callers choose, so that only a cap puts an end to them.
    pub const CAPPED: [Self; 5] = [Self::Page, Self::Referrer, Self::UtmSource, Self::UtmMedium, Self::UtmCampaign];

    pub fn name(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Referrer => "referrer",
            Self::UtmSource => "utm_source",
            Self::UtmMedium => "utm_medium",
            Self::UtmCampaign => "utm_campaign",
            Self::Browser => "browser",
            Self::Os => "os",
            Self::Device => "device",
            Self::Country => "country",
            Self::Host => "host",
            Self::UtmContent => "utm_content",
            Self::UtmTerm => "utm_term",
            Self::Ref => "ref",
            Self::Event => "event",
        }
    }

    pub const fn series(self) -> Series {
        Series::dimension(self as i16)
    }

    /// The ranked dimension whose tallies these are.
    pub(super) fn of(series: Series) -> Option<Self> {
        Self::RANKED.into_iter().find(|dimension| dimension.series().id == series.id)
    }

    pub(super) fn from_code(code: u8) -> Option<Self> {
        Self::RANKED.into_iter().chain(Self::UNRANKED).find(|dimension| *dimension as u8 == code)
    }

    pub(super) fn is_ranked(self) -> bool {
        Self::RANKED.contains(&self)
    }

    pub(super) fn is_capped(self) -> bool {
        Self::CAPPED.contains(&self)
    }
}
