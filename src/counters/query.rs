//! A counter query, checked against the steps that the counter still keeps.

use serde::Deserialize;
use utoipa::IntoParams;

use super::labels;
use super::windows::{SumRow, WindowSelection};
use crate::access::Principal;
use crate::catalog::sites::Counter;
use crate::error::{Code, Error, Result};
use crate::http::{Form, ListParameters, RangeParameters, paging};
use crate::time::{Range, Step, Zone, format_time};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupParameters<'a> {
    /// `1m`, `5m`, `hour`, `day`, `month` or `year`. It adds `start` to rows.
    step: Option<&'a str>,
    /// Labels to group by, separated by commas or given one by one. Without it, all are added up.
    #[serde(default, borrow)]
    by: Vec<&'a str>,
    /// `count` for the largest first. By default rows go by `start`, then by their labels.
    #[param(inline)]
    sort: Option<Sort>,
}

#[derive(PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    Start,
    Count,
}

pub struct CounterQuery {
    pub counter: Counter,
    pub selection: WindowSelection,
}

impl CounterQuery {
    pub fn read(parameters: &Form, counter: &Counter, principal: &Principal, zone: Zone, now: i64) -> Result<Self> {
        let GroupParameters { step, by: lists, sort } = parameters.read()?;
        let step = step.map(|name| Step::named(name, &Counter::STEPS)).transpose();
        let step = step.map_err(|cause| Error::field("step", cause))?;
        let range = match (RangeParameters::of(parameters)?, step.unwrap_or(counter.series().step)) {
            // Without `step`, nothing in the answer would show that a time was widened to its whole day, and two bills
            // could both include that day.
            (asked, Step::Day) if step.is_none() => asked.whole_days(zone, now)?,
            (asked, window) => asked.resolve(window, zone, now)?,
        };

        let mut by = Vec::new();
        for label in lists.into_iter().flat_map(|list| list.split(',')).map(str::trim).filter(|label| !label.is_empty())
        {
            let position =
                counter.position_of(label).map_err(|error| Error::field("by", format!("is wrong: {error}")))?;
            if !by.contains(&position) {
                by.push(position);
            }
        }
        let search = parameters.read::<ListParameters>()?.search_among(&by)?;
        let mut filter = labels::filter_in(parameters, counter)?;
        labels::restrict(&mut filter, counter, principal)?;
        let largest_first = sort == Some(Sort::Count);
        require_resolution(counter, range, step, zone, now)?;
        let starts = step.map(|step| range.points(step, zone)).transpose()?;
        let steps = counter.steps().collect();
        let series = counter.series();
        let selection = WindowSelection { series, steps, range, starts, by, filter, search, largest_first };
        Ok(Self { counter: counter.clone(), selection })
    }

    pub fn grouped_labels(&self) -> impl Iterator<Item = &String> {
        self.selection.by.iter().map(|position| &self.counter.labels[*position])
    }
}

/// The cursor for the page that starts after this row.
pub fn cursor_of(row: &SumRow) -> Result<String> {
    Ok(hex::encode(postcard::to_stdvec(row).map_err(Error::internal)?))
}

pub fn row_of(cursor: &str) -> Result<SumRow> {
    let row = hex::decode(cursor).ok().and_then(|bytes| postcard::from_bytes::<SumRow>(&bytes).ok());
    row.filter(|row| !row.labels.contains('\0')).ok_or_else(paging::unknown_cursor)
}

/// The answer is exact only if no rolled-up window straddles an edge of the range or is coarser than the step.
fn require_resolution(counter: &Counter, range: Range, step: Option<Step>, zone: Zone, now: i64) -> Result<()> {
    let horizons: Vec<(Step, i64)> =
        counter.ladder.iter().map(|(step, kept)| (*step, kept.horizon(*step, zone, now))).collect();
    let finest_at = |time: i64| horizons.iter().find(|(_, horizon)| time >= *horizon).map(|(step, _)| *step);
    let is_edge = |time: i64| finest_at(time).is_some_and(|finest| finest.floor(time, zone) == time);
    if is_edge(range.from) && is_edge(range.to) && step.is_none_or(|step| finest_at(range.from) <= Some(step)) {
        return Ok(());
    }
    let kept = horizons.iter().map(|&(step, horizon)| match horizon {
        ..=0 => format!("{} for all time", step.name()),
        _ => format!("{} from {}", step.name(), format_time(horizon, zone)),
    });
    Err(Code::ResolutionUnavailable.because(format!(
        "that needs more detail than counter {} keeps. `from`, `to` and `step` must fit whole windows of: {}",
        counter.name,
        kept.collect::<Vec<_>>().join("; ")
    )))
}
