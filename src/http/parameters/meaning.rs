//! What people ask for under names that they know from other tools, or guess.

use super::spelling::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    From,
    To,
    Range,
    Zone,
    Step,
    Group,
    Sort,
    Limit,
    Paging,
    Format,
    Site,
    Article,
    Filter,
}

/// The words are in lower case, and have no punctuation.
const WORDS: [(Meaning, &str); 13] = [
    (Meaning::From, "from start startat starting begin since after gt gte mindate date1"),
    (Meaning::To, "to ot too end endat ending until till before through stop lt lte maxdate date2"),
    (
        Meaning::Range,
        "date datetime minute hour day days week month quarter year period range window timeframe timespan duration \
         last past lookback between on at asof when today yesterday alltime",
    ),
    (Meaning::Zone, "timezone tz zone tzoffset timezoneoffset utcoffset"),
    (Meaning::Step, "step interval granularity unit resolution bucket grain frequency"),
    (Meaning::Group, "by group grouping breakdown split dimension property"),
    (Meaning::Sort, "sort order ordering sortorder direction dir reverse"),
    (Meaning::Limit, "limit top max maxresults first take size count rows perpage"),
    (Meaning::Paging, "cursor offset skip next pagetoken pagenumber pagenum pageno"),
    (Meaning::Format, "format"),
    (Meaning::Site, "site website domain project"),
    (Meaning::Article, "id article post slug"),
    (
        Meaning::Filter,
        "not like did prop props where segment exclude include match prefix search query q min name type value tag \
         category path url uri host source ref medium campaign channel countries region city platform useragent ip \
         visitor user customer action event goal counter status scope task mobile desktop account \
         tenant org organization organisation company team workspace member owner client uid email endpoint route \
         service feature product plan login operation subscription geo operatingsystem",
    ),
];

/// Whatever follows one of these, the name is a filter.
const FILTER_STARTS: [&str; 3] = ["label", "filter", "utm"];

impl Meaning {
    pub fn of(word: &str) -> Option<Self> {
        if FILTER_STARTS.iter().any(|start| word.starts_with(start)) {
            return Some(Self::Filter);
        }
        // Such as `last7days`.
        if ["last", "past"]
            .iter()
            .any(|start| word.strip_prefix(start).is_some_and(|rest| rest.starts_with(char::is_numeric)))
        {
            return Some(Self::Range);
        }
        let (meaning, _) = WORDS.iter().find(|(_, words)| is_among(words, word))?;
        Some(*meaning)
    }

    /// How it is spelt on the routes that have it.
    pub fn parameter(self) -> Option<&'static str> {
        match self {
            Self::From => Some("from"),
            Self::To => Some("to"),
            Self::Range => Some("date"),
            Self::Step => Some("step"),
            Self::Group => Some("by"),
            Self::Sort => Some("sort"),
            Self::Limit => Some("limit"),
            Self::Paging => Some("cursor"),
            Self::Format => Some("format"),
            Self::Site => Some("site"),
            Self::Article => Some("id"),
            Self::Zone | Self::Filter => None,
        }
    }

    /// Completes "this route has", for a route without that parameter.
    pub fn lack(self) -> &'static str {
        match self {
            Self::From | Self::To | Self::Range => "no range",
            Self::Zone => "no choice of time zone",
            Self::Step => "no choice of step",
            Self::Group => "no grouping",
            Self::Sort => "no choice of order",
            Self::Limit => "no limit",
            Self::Paging => "no paging",
            Self::Format => "no choice of format",
            Self::Site | Self::Article | Self::Filter => "no such filter",
        }
    }
}
