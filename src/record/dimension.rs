//! What a hit can say about itself.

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
    /// In the order of their codes.
    pub const ALL: [Self; 14] = [
        Self::Page,
        Self::Referrer,
        Self::UtmSource,
        Self::UtmMedium,
        Self::UtmCampaign,
        Self::Browser,
        Self::Os,
        Self::Device,
        Self::Country,
        Self::Host,
        Self::UtmContent,
        Self::UtmTerm,
        Self::Ref,
        Self::Event,
    ];

    /// Those that have a top list. The others are in detail only.
    pub const RANKED: [Self; 10] = [
        Self::Page,
        Self::Referrer,
        Self::UtmSource,
        Self::UtmMedium,
        Self::UtmCampaign,
        Self::Browser,
        Self::Os,
        Self::Device,
        Self::Country,
        Self::Event,
    ];

    /// The ranked ones whose values callers choose, so that only a cap puts an end to them.
    pub const CAPPED: [Self; 6] =
        [Self::Page, Self::Referrer, Self::UtmSource, Self::UtmMedium, Self::UtmCampaign, Self::Event];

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

    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).copied()
    }

    /// Otherwise detail has it for a visit, from that visit's first row.
    pub fn is_of_a_row(self) -> bool {
        matches!(self, Self::Page | Self::Host | Self::Event)
    }

    /// Whether its values come from a short list of hitmeter's, and not from the caller.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Browser | Self::Os | Self::Device | Self::Country)
    }

    /// An event is no page view, so it is in no top list but that of events.
    pub fn is_tallied(self, is_page_view: bool) -> bool {
        if is_page_view { Self::RANKED.contains(&self) } else { self == Self::Event }
    }

    pub fn is_capped(self) -> bool {
        Self::CAPPED.contains(&self)
    }
}
