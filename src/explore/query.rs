//! A request to `/stats/query`, checked and in parts.

use super::facet::Facet;
use super::filter::Filter;
use super::groups::{MOST_FACETS, MOST_GROUPS};
use super::metric::Metric;
use super::selection::Criteria;
use super::timeline::{Timeline, Width};
use crate::catalog::sites::Site;
use crate::error::{Error, Result};
use crate::http::Fields;
use crate::http::csv::Format;
use crate::spelling::Search;
use crate::text::cut;

const OTHER_PARAMETERS: [&str; 14] = [
    "site",
    "from",
    "to",
    "date",
    "format",
    "_",
    "metrics",
    "by",
    "step",
    "sort",
    "limit",
    "offset",
    "total_rows",
    "search",
];
const USUAL_LIMIT: u32 = 100;
const LARGEST_LIMIT: u32 = 10_000;

/// All that decides the groups and their sums.
#[derive(Clone)]
pub struct Query {
    pub criteria: Criteria,
    pub by: Vec<Facet>,
    pub timeline: Option<Timeline>,
    /// With the one that it is sorted by.
    pub measured: Vec<Metric>,
}

/// What is shown of them.
pub struct View {
    pub metrics: Vec<Metric>,
    pub sort: Option<Metric>,
    pub search: Option<Search>,
    pub offset: usize,
    pub limit: usize,
    pub has_total_rows: bool,
}

impl Query {
    pub fn read(parameters: &Fields, site: &Site, now: i64) -> Result<(Self, View)> {
        let (zone, goals) = (site.zone(), &site.settings.goals);
        let filters = Filter::read_all(parameters, &OTHER_PARAMETERS, goals)?;
        let width = parameters.parameter("step").map(Width::named).transpose()?;
        let range = match width {
            Some(width) => parameters.range().resolve(width.step(), zone, now)?,
            None => parameters.range().resolve_exactly(zone, now)?,
        };
        let timeline = width.map(|width| Timeline::new(width, range, zone)).transpose()?;
        let by = read_by(parameters, site, &filters)?;
        let view = View::read(parameters, &by, timeline.is_some() && by.is_empty())?;
        let measured = view.metrics.iter().copied().chain(view.sort).collect();
        Ok((Self { criteria: Criteria { zone, range, filters }, by, timeline, measured }, view))
    }

    pub fn measures(&self, metric: Metric) -> bool {
        self.measured.contains(&metric)
    }

    pub fn is_grouped(&self) -> bool {
        !self.by.is_empty() || self.timeline.is_some()
    }

    /// Whether it asks for what a public site keeps to its keys.
    pub fn is_private(&self) -> bool {
        self.measures(Metric::Value) || self.by.iter().any(Facet::is_private) || self.criteria.is_private()
    }

    /// The query for the visitors of which its conversion rates are shares.
    pub fn audience(&self) -> Self {
        let mut audience = Self { measured: vec![Metric::Uv], ..self.clone() };
        audience.criteria.filters.retain(|filter| !filter.is_conversion());
        audience.by.retain(|facet| !facet.is_conversion());
        audience
    }
}

impl View {
    fn read(parameters: &Fields, by: &[Facet], is_curve: bool) -> Result<Self> {
        let mut metrics = Vec::new();
        for name in listed(parameters, "metrics") {
            let metric = Metric::named("metrics", name)?;
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        if metrics.is_empty() {
            metrics = vec![Metric::Pv, Metric::Uv];
        }
        let sort = parameters.parameter("sort").map(|name| Metric::named("sort", name)).transpose()?;
        let offset = parameters.number("offset", 0..=u32::MAX)?.unwrap_or(0) as usize;
        let limit = match parameters.parameter("limit") {
            Some("all") if Format::of(parameters)? == Format::Csv => MOST_GROUPS,
            Some("all") => return Err(Error::field("limit", "can be `all` only with `format=csv`")),
            _ => parameters.number("limit", 1..=LARGEST_LIMIT)?.unwrap_or(USUAL_LIMIT) as usize,
        };
        let has_total_rows = parameters.switch("total_rows")?;
        let search = parameters.search_among(by)?;
        Ok(Self { metrics, sort, search, offset, has_total_rows, limit: if is_curve { MOST_GROUPS } else { limit } })
    }
}

/// Names with commas between, or given one by one.
fn listed<'a>(parameters: &'a Fields, name: &'a str) -> impl Iterator<Item = &'a str> {
    parameters.parameters(name).flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty())
}

fn read_by(parameters: &Fields, site: &Site, filters: &[Filter]) -> Result<Vec<Facet>> {
    // A row may reach other goals too, but whoever asks for some expects a line for each of those alone.
    let picks_goals =
        |filter: &&Filter| matches!(filter.facet, Facet::Goal(_)) && filter.picks_rows() && !filter.is_negated;
    let goal_filters: Vec<&Filter> = filters.iter().filter(picks_goals).collect();
    let mut goals = site.settings.goals.clone();
    goals.retain(|goal| goal_filters.is_empty() || goal_filters.iter().any(|filter| filter.names(&goal.name)));

    let mut by: Vec<Facet> = Vec::new();
    for name in listed(parameters, "by") {
        let facet = Facet::named(name, &goals).ok_or_else(|| {
            Error::field("by", format!("has {:?}, but the dimensions are {}", cut(name, 80), Facet::listing()))
        })?;
        if by.iter().any(|known| known.name() == facet.name()) {
            return Err(Error::field("by", format!("has {:?} twice", cut(name, 80))));
        }
        if by.len() == MOST_FACETS {
            return Err(Error::field("by", format!("has more than {MOST_FACETS} dimensions")));
        }
        by.push(facet);
    }
    Ok(by)
}
