//! Converts a row of Umami's `website_event` to a hitmeter event.

use chrono::{DateTime, Utc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::cells::{Cells, Column, hash_of};
use super::event_data::EventData;
use super::properties::{add_revenue, properties_of};
use super::visitor::VisitorColumns;
use crate::catalog::sites::host_of;
use crate::channel;
use crate::import::context::ImportContext;
use crate::import::overlap::Overlap;
use crate::import::report::Skip;
use crate::import::seen_rows::RowId;
use crate::intake::Client;
use crate::ledger::{Event, Status};
use crate::record::{Engagement, Property};
use crate::spreadsheet::{DateOrder, Header, Warnings, decimal, is_date_only, read_time};
use crate::time::{Zone, parse_milliseconds};
use crate::traffic::{Hit, NamedEvent, PageUrl, engagement_figure, is_spam};

pub const TIME: &str = "created_at";
pub const REQUIRED_COLUMNS: [&str; 4] = ["session_id", "event_id", "url_path", TIME];
/// The parameters of a URL that Umami also keeps in columns of their own.
const PARAMETERS: [&str; 11] = [
    "utm_source",
    "utm_medium",
    "utm_campaign",
    "utm_content",
    "utm_term",
    "gclid",
    "fbclid",
    "msclkid",
    "ttclid",
    "li_fat_id",
    "twclid",
];
const VITALS: [&str; 3] = ["lcp", "inp", "cls"];

/// The longest pause within a visit.
const VISIT_TIMEOUT_SECONDS: i64 = 1800;

/// Why a row makes no event.
pub enum RowError {
    Skipped(Skip),
    Unreadable(String),
    /// No fault of the row's, so the import stops.
    Failed(std::io::Error),
}

impl From<String> for RowError {
    fn from(problem: String) -> Self {
        Self::Unreadable(problem)
    }
}

/// A converted row. Whether the site has imported it before is checked when it is saved.
pub struct NewRow {
    pub id: RowId,
    /// For a row that the site's settings ignore, this is an uncounted event, which only `/stats/intake` shows.
    pub event: Event,
    /// Set if the row's time was counted from another source, so that the row must be skipped even if it is new.
    pub overlap_reason: Option<Skip>,
    /// The size of its properties, which come from another table.
    pub data_bytes: usize,
}

/// Converts the rows of one file, whose column positions it holds.
pub struct RowReader<'a> {
    pub warnings: Warnings,
    context: &'a ImportContext<'a>,
    overlap: Overlap,
    event_data: EventData,
    date_order: Option<DateOrder>,
    /// The file's thousands separator.
    thousands: char,
    session: Column,
    id: Column,
    time: Column,
    host: Column,
    path: Column,
    query: Column,
    parameters: [Column; PARAMETERS.len()],
    referrer: Column,
    visitor: VisitorColumns,
    vitals: [Column; VITALS.len()],
    kind: Column,
    event_name: Column,
}

impl<'a> RowReader<'a> {
    pub fn new(
        header: &Header,
        thousands: char,
        context: &'a ImportContext<'a>,
        overlap: Overlap,
        event_data: EventData,
        date_order: Option<DateOrder>,
    ) -> anyhow::Result<Self> {
        let find = |name: &str| header.find(&[name]);
        // A join of Umami's two tables has two of `created_at`, and only one is the event's.
        header.ensure_unique(find(TIME))?;
        Ok(Self {
            warnings: Warnings::new("line"),
            context,
            date_order,
            thousands,
            event_data,
            overlap,
            session: find("session_id"),
            id: find("event_id"),
            time: find(TIME),
            host: find("hostname"),
            path: find("url_path"),
            query: find("url_query"),
            parameters: PARAMETERS.map(find),
            referrer: find("referrer_domain"),
            visitor: VisitorColumns::of(header),
            vitals: VITALS.map(find),
            kind: find("event_type"),
            event_name: find("event_name"),
        })
    }

    pub fn read(&mut self, line: u64, cells: &[String]) -> Result<NewRow, RowError> {
        let cells = &Cells(cells);
        let name = cells.get(self.event_name);
        let kind = cells.get(self.kind).trim_end_matches(".0").trim_end_matches(",0");
        let engagement = (kind == "5").then(|| self.vitals(cells)).transpose()?;
        let mut named_event = match kind {
            "1" | "5" => None,
            "" if name.is_empty() => None,
            "2" | "" => Some(NamedEvent::named(name).map_err(|error| error.message.replace("`name`", "event_name"))?),
            other if other.parse::<u8>().is_ok() => return Err(RowError::Skipped(Skip::OtherKind)),
            other => return Err(format!("event_type is {other:?}, where 1 is a page view and 2 an event").into()),
        };
        let at = self.time(cells.required(self.time, TIME)?)?;
        let hash = hash_of(cells.required(self.id, "event_id")?);
        let session = cells.required(self.session, "session_id")?.to_ascii_lowercase();
        let url = self.url(cells);
        let (url, host) = (PageUrl::parse(&url), host_of(cells.get(self.host)));
        // Rows that these two checks skip are not marked as imported, so they can still count once the clock or the
        // site's `hosts` are corrected.
        self.context.check_time(at).map_err(RowError::Skipped)?;
        if self.context.is_foreign(&url, host.as_deref()) {
            return Err(RowError::Skipped(Skip::ForeignHost));
        }
        let (settings, referrer) = (&self.context.site.settings, cells.get(self.referrer));
        if is_spam(referrer, url.host.as_deref().or(host.as_deref()), settings) {
            return Err(RowError::Skipped(Skip::Bot));
        }
        // Only detail keeps a report.
        if engagement.is_some() && !settings.keeps_detail_of(at.timestamp(), self.context.started) {
            return Err(RowError::Skipped(Skip::OtherKind));
        }
        let data = self.event_data.of(hash).map_err(RowError::Failed)?;
        let mut warn = |text| self.warnings.add(line, text);
        if let Some(named_event) = &mut named_event {
            add_revenue(named_event, &data, &mut warn);
        }
        let (properties, location) = (properties_of(&data, warn), self.visitor.location(cells));
        let hit = Hit {
            visitor: Some(&session),
            user: self.visitor.user(cells)?,
            language: self.visitor.language(cells),
            referrer,
            host: host.as_deref(),
            properties,
            named_event,
            engagement,
            ..Hit::new(at.timestamp_millis(), Client::Unknown(&location), self.visitor.agent(cells), &url)
        };
        let hour = self.context.hour(at.timestamp());
        // Overlap is found from hourly page views, and named events have no hourly tallies. So an event is also skipped
        // if the page view that led to it may lie in an hour that another source counted.
        let (channel, visit_hour) = match hit.named_event {
            Some(_) => (channel::EVENTS, self.context.hour(at.timestamp() - VISIT_TIMEOUT_SECONDS)),
            None if engagement.is_some() => (channel::ENGAGEMENT, hour),
            None => (channel::HITS, hour),
        };
        let visit_overlap = || self.overlap.skip_reason(visit_hour).filter(|skip| *skip == Skip::CountedAnotherWay);
        let event = if self.context.is_ignored(&hit.client, &url) {
            self.context.uncounted_event(channel, Status::Ignored, at.timestamp())
        } else {
            self.context.event(hit)
        };
        Ok(NewRow {
            id: RowId { hour, hash, fallback_hash: None },
            event,
            overlap_reason: self.overlap.skip_reason(hour).or_else(visit_overlap),
            data_bytes: data.iter().map(|(name, text)| size_of::<Property>() + name.len() + text.len()).sum(),
        })
    }

    /// The web vitals of a row of the type `performance`.
    fn vitals(&self, cells: &Cells) -> Result<Engagement, RowError> {
        let mut figures = [None; VITALS.len()];
        for ((figure, name), column) in figures.iter_mut().zip(VITALS).zip(self.vitals) {
            let cell = cells.get(column);
            if !cell.is_empty() {
                let number = decimal(cell, self.thousands).map(|number| number.to_string()).unwrap_or_default();
                *figure = Some(engagement_figure(name, &number).map_err(|error| error.message)?);
            }
        }
        match figures {
            [None, None, None] => Err(RowError::Skipped(Skip::OtherKind)),
            [lcp, inp, cls] => Ok(Engagement { lcp, inp, cls, ..Engagement::default() }),
        }
    }

    fn time(&self, cell: &str) -> Result<DateTime<Utc>, String> {
        // A fast path for Umami's own format, which is by far the most common. The general parser takes several times
        // as long.
        if let Ok(time) = DateTime::parse_from_rfc3339(&[cell, "Z"].concat()) {
            return Ok(time.to_utc());
        }
        // Requires the colon before the seconds, because the lenient parser would read a truncated time as a different
        // time.
        let is_iso = matches!(cell.as_bytes(), [b'1' | b'2', _, _, _, b'-', ..]) && cell.get(16..17) == Some(":");
        let milliseconds = match parse_milliseconds(cell, Zone::UTC) {
            Ok(milliseconds) if is_iso => milliseconds,
            _ if is_date_only(cell) => {
                return Err(format!("{TIME} {cell:?} has no time of day; has a spreadsheet dropped it?"));
            }
            _ => {
                let respelled = read_time(cell, self.date_order).map_err(|error| format!("{TIME}: {error}"))?;
                parse_milliseconds(&respelled, Zone::UTC).map_err(|cause| format!("{TIME} {cause}"))?
            }
        };
        Ok(DateTime::from_timestamp_millis(milliseconds).unwrap_or_default())
    }

    /// Rebuilds the URL that the browser had. The columns of [`PARAMETERS`] are appended, because Umami can be set to drop the
    /// query that held them.
    fn url(&self, cells: &Cells) -> String {
        let path = cells.get(self.path);
        let (path, fragment) = path.split_at(path.find('#').unwrap_or(path.len()));
        let mut url = [path, "?", cells.get(self.query).trim_start_matches('?')].concat();
        for (name, column) in PARAMETERS.into_iter().zip(self.parameters) {
            let value = cells.get(column);
            if !value.is_empty() {
                url.extend(["&", name, "="]);
                url.extend(utf8_percent_encode(value, NON_ALPHANUMERIC));
            }
        }
        url + fragment
    }
}
