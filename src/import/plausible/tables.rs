//! Reads the CSV tables of Plausible's export into figures for traffic and the top lists.

use std::collections::HashSet;

use anyhow::{Context, anyhow, ensure};
use chrono::{Days, NaiveDate};

use super::staging::{Figure, StagedDays};
use super::summary::Summary;
use crate::catalog::sites::{Settings, Site, host_of};
use crate::import::export_files::InputFile;
use crate::import::{allow_interrupt, names};
use crate::ledger::Series;
use crate::record::Dimension;
use crate::spreadsheet::{DateOrder, Header, Table, read_time};
use crate::time::{Zone, date_of, parse_time};
use crate::traffic::{Fragment, PageUrl};
use crate::{normalize, series, text};

/// Larger figures are refused, so that no sum can overflow.
const MAX_FIGURE: u64 = 1_000_000_000;
const MAX_NAME_BYTES: usize = 480;
/// What Plausible writes in a cell that has no value.
const NO_VALUE: [&str; 5] = ["", "(not set)", "(none)", "Direct / None", "\\N"];

/// Where in the export the figures of traffic, or of one top list, come from.
struct List {
    table: &'static str,
    /// `None` for traffic.
    dimension: Option<Dimension>,
    /// The possible names of the column that holds the list's value.
    value_columns: &'static [&'static str],
    /// The column that holds the count.
    count: &'static str,
}

const LISTS: [List; 11] = [
    List { table: "visitors", dimension: None, value_columns: &["date"], count: "pageviews" },
    List::of("pages", Dimension::Page, &["page"]),
    List::of("sources", Dimension::Referrer, &["referrer", "source"]),
    List::of("sources", Dimension::UtmSource, &["utm_source"]),
    List::of("sources", Dimension::UtmMedium, &["utm_medium"]),
    List::of("sources", Dimension::UtmCampaign, &["utm_campaign"]),
    List::of("browsers", Dimension::Browser, &["browser"]),
    List::of("operating_systems", Dimension::Os, &["operating_system"]),
    List::of("devices", Dimension::Device, &["device"]),
    List::of("locations", Dimension::Country, &["country"]),
    List { count: "events", ..List::of("custom_events", Dimension::Event, &["name"]) },
];

/// The positions of a list's columns in one file.
struct Columns {
    list: &'static List,
    value: usize,
    count: usize,
    visitors: usize,
}

/// Reads an export's files, one after another, into [`StagedDays`].
pub struct Reader<'a> {
    site: &'a Site,
    /// The latest date accepted. It is tomorrow, because the site's zone in Plausible may be a day ahead.
    latest: NaiveDate,
    date_order: Option<DateOrder>,
    days: StagedDays,
    series: Vec<Series>,
}

/// The table in a file such as `imported_pages_20240101_20241231.csv`. `None` if hitmeter does not import that table.
pub fn table_of(file_name: &str) -> Option<&'static str> {
    let name = file_name.to_lowercase();
    let rest = name.strip_prefix("imported_")?.strip_suffix(".csv")?;
    LISTS.iter().map(|list| list.table).find(|table| rest.starts_with(table))
}

impl List {
    const fn of(table: &'static str, dimension: Dimension, value_columns: &'static [&'static str]) -> Self {
        Self { table, dimension: Some(dimension), value_columns, count: "pageviews" }
    }

    fn series(&self) -> Series {
        self.dimension.map_or(series::TRAFFIC, series::top_list)
    }

    /// The error is the name of a column that the file lacks.
    fn columns_in(&'static self, header: &Header) -> Result<Columns, &'static str> {
        let find = |names: &[&'static str]| header.find(names).ok_or(names[0]);
        Ok(Columns {
            list: self,
            value: find(self.value_columns)?,
            count: find(&[self.count])?,
            visitors: find(&["visitors"])?,
        })
    }
}

impl<'a> Reader<'a> {
    pub fn new(site: &'a Site, now: i64, date_order: Option<DateOrder>, days: StagedDays) -> Self {
        Self { site, latest: date_of(now, site.zone()) + Days::new(1), date_order, days, series: Vec::new() }
    }

    pub async fn read(&mut self, input: &InputFile, summary: &mut Summary) -> anyhow::Result<()> {
        let (mut table, _bar) = input.table(&["date"])?;
        // Plausible keeps whatever bytes a visitor sent.
        table.escapes_stray_bytes = true;
        let header = table.header();
        let mut lists = Vec::new();
        for list in LISTS.iter().filter(|list| Some(list.table) == table_of(&input.name)) {
            match list.columns_in(header) {
                Ok(columns) => lists.push(columns),
                Err(column) => _ = summary.warnings.insert(format!("{} has no column {column}", input.name)),
            }
        }
        let date_column = header.find(&["date"]).unwrap_or_default();
        header.ensure_unique(lists.iter().flat_map(|list| [date_column, list.value, list.count, list.visitors]))?;
        let source = SourceColumns { name: header.find(&["source"]), utm_source: header.find(&["utm_source"]) };
        let is_daily_totals = table_of(&input.name) == Some("visitors");
        let mut dates = HashSet::new();

        while let Some(row) = table.next_row()?.filter(|_| !lists.is_empty()) {
            let add = || -> anyhow::Result<()> {
                let cells = row.cells.map_err(|problem| anyhow!(problem))?;
                let date = self.date(&cells[date_column])?;
                ensure!(dates.insert(date) || !is_daily_totals, "{date} comes twice; are two exports joined here?");
                for columns in &lists {
                    let (count, visitors) =
                        (figure(&table, &cells, columns.count)?, figure(&table, &cells, columns.visitors)?);
                    let key = self.key(columns, &cells, &source).filter(|_| count > 0 || visitors > 0);
                    if let Some(key) = key {
                        self.days.add(date, Figure { series: columns.list.series().id, key, count, visitors })?;
                    }
                }
                Ok(())
            };
            add().with_context(|| format!("line {}", row.line))?;
            allow_interrupt(row.line).await;
        }
        // An empty table of events is complete, because a site may have had no events. Any other empty table counts as
        // missing, because every page view appears in each of those tables.
        let series = lists.iter().map(|columns| columns.list.series());
        self.series.extend(series.filter(|series| !dates.is_empty() || *series == series::EVENTS));
        summary.warnings.extend(table.warnings.lines().map(|warning| format!("{}: {warning}", input.name)));
        Ok(())
    }

    /// Returns the staged figures, and the series that the export has.
    pub fn finish(mut self) -> anyhow::Result<(StagedDays, Vec<Series>)> {
        self.days.flush()?;
        Ok((self.days, self.series))
    }

    fn date(&self, cell: &str) -> anyhow::Result<NaiveDate> {
        let date = match cell.parse() {
            Ok(date) => date,
            Err(_) => {
                let time = parse_time(&read_time(cell, self.date_order)?, Zone::UTC);
                date_of(time.map_err(|cause| anyhow!("{cell:?} {cause}"))?, Zone::UTC)
            }
        };
        let earliest = NaiveDate::from_ymd_opt(1990, 1, 1).unwrap_or_default();
        ensure!((earliest..=self.latest).contains(&date), "{cell:?} is before 1990 or in the future");
        Ok(date)
    }

    /// The row's tally key, which is the key that a live hit with the same value would get. `None` if the row has no
    /// value, or is for something that is not counted.
    fn key(&self, columns: &Columns, cells: &[String], source: &SourceColumns) -> Option<String> {
        let Some(dimension) = columns.list.dimension else { return Some(String::new()) };
        let (name, settings) = (cells[columns.value].as_str(), &self.site.settings);
        let as_exported = || text::sanitize(&normalize::label(name), MAX_NAME_BYTES);
        let known_or_exported = |known: Option<&str>| known.map_or_else(as_exported, str::to_owned);
        match dimension {
            Dimension::Referrer => source.referrer(cells, name),
            // Campaigns are free text, in which `(none)` is a common value.
            Dimension::UtmSource | Dimension::UtmMedium | Dimension::UtmCampaign => {
                Some(normalize::utm_value(name)).filter(|value| !value.is_empty())
            }
            _ if NO_VALUE.contains(&name) => None,
            Dimension::Page => Some(page(name, settings)).filter(|page| !settings.ignores_page(page)),
            Dimension::Browser => Some(known_or_exported(names::browser(name))),
            Dimension::Os => Some(known_or_exported(names::system(name))),
            Dimension::Device => Some(known_or_exported(names::device(name))),
            Dimension::Country => names::country(name),
            _ => Some(as_exported()).filter(|name| name != "pageview" && name != "engagement"),
        }
    }
}

/// Converts Plausible's name for a page to hitmeter's. Plausible has decoded the path and dropped the query, so `%`,
/// `?` and `#` are escaped again before the name is parsed as a URL.
fn page(name: &str, settings: &Settings) -> String {
    let name = name.replace('%', "%25");
    // Plausible keeps a fragment only for a site with hash routing. A `#` that no route follows is part of the path, as
    // in `/c#`.
    let is_route = |(path, route): &(&str, &str)| path.ends_with('/') || !route.trim_matches(['/', '!']).is_empty();
    let (path, route) = name.split_once('#').filter(is_route).unwrap_or((&name, ""));
    let url = [&path.replace('?', "%3F").replace('#', "%23"), "#", route].concat();
    PageUrl::parse(&url).with(Fragment::Route).page(settings)
}

/// The columns that tell where a visit with no referrer came from.
struct SourceColumns {
    name: Option<usize>,
    utm_source: Option<usize>,
}

impl SourceColumns {
    /// The referrer's host, or else the row's source, such as `Google`. The source is not used in a row that has a
    /// `utm_source`, because there it only repeats the `utm_source`.
    fn referrer(&self, cells: &[String], referrer: &str) -> Option<String> {
        let cell = |column: Option<usize>| column.map_or("", |column| cells[column].as_str());
        if let Some(host) = host_of(referrer).filter(|host| host.contains('.')) {
            return Some(normalize::referring_host(&host));
        }
        let source = cell(self.name);
        (!NO_VALUE.contains(&source) && cell(self.utm_source).is_empty())
            .then(|| text::sanitize(source, MAX_NAME_BYTES))
    }
}

fn figure(table: &Table, cells: &[String], column: usize) -> anyhow::Result<i64> {
    let name = &table.header().names()[column];
    let number = table.whole_number(&cells[column]).map_err(|problem| anyhow!("{name}: {problem}"))?;
    ensure!(number <= MAX_FIGURE, "{name}: {number} is more than {MAX_FIGURE}");
    Ok(number as i64)
}
