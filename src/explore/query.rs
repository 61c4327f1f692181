//! A request to `/stats/query`, checked and in parts.

use serde::Deserialize;
use utoipa::IntoParams;

use super::dimension::Facet;
use super::filter::Filter;
use super::groups::{MOST_FACETS, MOST_GROUPS};
use super::metric::Metric;
use super::selection::Criteria;
use super::timeline::{Timeline, Width};
use crate::catalog::sites::Site;
use crate::error::{Error, Result};
use crate::http::csv::Format;
use crate::http::{Form, Limit, ListParameters, Offset, RangeParameters};
use crate::normalize::Search;
use crate::text::truncate;

const USUAL_LIMIT: usize = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct QueryParameters<'a> {
    /// With commas between. Defaults to `pv,uv`.
    ///
    /// - `pv` and `events` count the kept page views and events. So `event=Signup` has a `pv` of 0, and
    ///   `did.event=Signup` has the page views of those visits.
    /// - `uv` and `visits` count the visitors and visits with a kept row. This `uv` includes visitors who sent only
    ///   events, so it can differ from the estimate of other routes.
    /// - `bounce_rate` (from 0 to 1), `visit_duration` (mean seconds) and `views_per_visit` take each of those visits
    ///   whole. They are null if there is none.
    /// - `value` is the sum over the kept events.
    /// - `conversion_rate` is `uv`, divided by the `uv` without the filters and groups on `event`, `goal`, `prop` and
    ///   `did.`. It is null if that is 0.
    #[serde(default, borrow)]
    metrics: Vec<&'a str>,
    /// Up to three dimensions, with commas between: any that can be filtered.
    #[serde(default, borrow)]
    by: Vec<&'a str>,
    /// `hour`, `day`, `week` (from Monday) or `month`. It adds `start` to rows, and without `by` there are no gaps. A
    /// step that the range cuts keeps its own `start`, and counts only what is in the range.
    step: Option<&'a str>,
    /// A metric, largest first. By default rows go by `start`, then by the first metric, then by their values.
    sort: Option<&'a str>,
    /// Up to 10,000, or for CSV `all`. Defaults to 100, or for `step` without `by` to all.
    limit: Option<&'a str>,
    /// Rows to skip.
    #[param(inline)]
    offset: Option<Offset>,
}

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
    /// Whatever of the form has not been read yet, and is none of its own parameters, must be a filter.
    pub fn read(form: &Form, format: Format, site: &Site, now: i64) -> Result<(Self, View)> {
        let (parameters, list, range): (QueryParameters, ListParameters, _) =
            (form.read()?, form.read()?, RangeParameters::of(form)?);
        let (zone, filters) = (site.zone(), Filter::read_rest(form, &site.settings.goals)?);
        let width = parameters.step.map(Width::named).transpose()?;
        let timeline =
            width.map(|width| Timeline::new(width, range.resolve(width.step(), zone, now)?, zone)).transpose()?;
        let range = range.resolve_exactly(zone, now)?;
        let by = read_by(&parameters.by, site, &filters)?;
        let mut view = View::read(&parameters, &list, format, &by)?;
        if timeline.is_some() && by.is_empty() && parameters.limit.is_none() {
            view.limit = MOST_GROUPS;
        }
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

    /// Whether the answer depends on which rows are of one visit or visitor.
    pub fn joins_rows(&self) -> bool {
        self.measured.iter().any(|metric| !matches!(metric, Metric::Pv | Metric::Events | Metric::Value))
            || self.by.iter().any(|facet| !facet.is_of_a_row())
            || self.criteria.filters.iter().any(|filter| !filter.picks_rows())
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
    fn read(parameters: &QueryParameters, list: &ListParameters, format: Format, by: &[Facet]) -> Result<Self> {
        let mut metrics = Vec::new();
        for name in listed(&parameters.metrics) {
            let metric = Metric::named("metrics", name)?;
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        if metrics.is_empty() {
            metrics = vec![Metric::Pv, Metric::Uv];
        }
        let sort = parameters.sort.map(|name| Metric::named("sort", name)).transpose()?;
        let offset = parameters.offset.as_ref().map_or(0, |offset| offset.0 as usize);
        let limit = match parameters.limit {
            None => USUAL_LIMIT,
            Some("all") if format == Format::Csv => MOST_GROUPS,
            Some("all") => return Err(Error::field("limit", "can be `all` only with `format=csv`")),
            Some(limit) => Limit::parse(limit).map_err(|cause| Error::field("limit", cause))?.0 as usize,
        };
        Ok(Self { metrics, sort, search: list.search_among(by)?, offset, limit, has_total_rows: list.total_rows })
    }
}

/// Names with commas between, or given one by one.
fn listed<'a>(lists: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lists.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty())
}

fn read_by(names: &[&str], site: &Site, filters: &[Filter]) -> Result<Vec<Facet>> {
    // A row may reach other goals too, but whoever asks for some expects a line for each of those alone.
    let picks_goals =
        |filter: &&Filter| matches!(filter.facet, Facet::Goal(_)) && filter.picks_rows() && !filter.is_negated;
    let goal_filters: Vec<&Filter> = filters.iter().filter(picks_goals).collect();
    let mut goals = site.settings.goals.clone();
    goals.retain(|goal| goal_filters.is_empty() || goal_filters.iter().any(|filter| filter.names(&goal.name)));

    let mut by: Vec<Facet> = Vec::new();
    for name in listed(names) {
        let facet = Facet::named(name, &goals).ok_or_else(|| {
            Error::field("by", format!("has {:?}, but the dimensions are {}", truncate(name, 80), Facet::listing()))
        })?;
        if by.iter().any(|known| known.name() == facet.name()) {
            return Err(Error::field("by", format!("has {:?} twice", truncate(name, 80))));
        }
        if by.len() == MOST_FACETS {
            return Err(Error::field("by", format!("has more than {MOST_FACETS} dimensions")));
        }
        by.push(facet);
    }
    Ok(by)
}
