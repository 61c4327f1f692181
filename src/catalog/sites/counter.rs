//! What a counter is: its labels, and the steps at which its windows are kept.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Code, Error, Result};
use crate::ledger::Series;
use crate::time::{Retention, Step};
use crate::{series, text};

const MAX_DAYS: u32 = 36_500;
/// How long `usage` keeps days: enough to bill any month or quarter by the day, a while after it has ended.
const USAGE_DAYS: u32 = 100;

/// A counter as an admin defines it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Up to 8 names. Filters are fastest on the first.
    pub labels: Vec<String>,
    /// How far back an event's time may be. Null is no limit.
    pub max_late_seconds: Option<u32>,
    /// From the finest step to the coarsest, each kept at least as long as the one before. What outlives the last step
    /// is deleted, and counts that old are `late`.
    pub keep: Vec<Keep>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    /// `1m`, `5m`, `hour`, `day`, `month` or `year`.
    #[schema(value_type = String, example = "day")]
    pub step: Step,
    /// For how long after its end a window is kept at this step: at most 36,500, or null for ever.
    pub days: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct NamedDefinition {
    counter: String,
    labels: Vec<String>,
    max_late_seconds: Option<u32>,
    keep: Vec<Keep>,
}

impl From<&Counter> for NamedDefinition {
    fn from(counter: &Counter) -> Self {
        Self {
            counter: counter.name.clone(),
            labels: counter.labels.clone(),
            max_late_seconds: counter.max_late_seconds,
            keep: counter.ladder.iter().map(|(step, retention)| Keep { step: *step, days: retention.days }).collect(),
        }
    }
}

/// A counter as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    /// Identifies its series within the site.
    pub number: i16,
    /// The counter's position in lists. If it is `None`, `number` is the position.
    #[serde(default)]
    place: Option<i16>,
    pub labels: Vec<String>,
    pub max_late_seconds: Option<u32>,
    /// Its steps from the finest to the coarsest, each with for how long it is kept. Never empty.
    pub ladder: Vec<(Step, Retention)>,
}

impl Counter {
    pub const MAX_LABELS: usize = 8;
    /// The longest value of a label.
    pub const LABEL_BYTES: usize = 256;
    /// The numbers that new counters are drawn from. Stored counters may also have lower ones.
    pub const DRAWN_NUMBERS: Range<i16> = 100..32_000;
    pub const STEPS: [Step; 6] = [Step::Minute, Step::FiveMinutes, Step::Hour, Step::Day, Step::Month, Step::Year];

    /// The counters that every site starts with.
    pub fn built_in() -> Vec<Self> {
        let counter = |name: &str, number, labels: &[&str], max_late_seconds, ladder: [(Step, Option<u32>); 3]| Self {
            name: name.to_owned(),
            number,
            place: None,
            labels: labels.iter().map(|label| label.to_string()).collect(),
            max_late_seconds,
            ladder: ladder.map(|(step, days)| (step, Retention::new(days))).into(),
        };
        vec![
            counter(
                "usage",
                0,
                &["user", "action"],
                None,
                [(Step::Day, Some(USAGE_DAYS)), (Step::Month, Some(730)), (Step::Year, None)],
            ),
            counter(
                "sources",
                1,
                &["src_ip"],
                Some(86_400),
                [(Step::FiveMinutes, Some(7)), (Step::Hour, Some(90)), (Step::Day, None)],
            ),
        ]
    }

    pub fn new(name: &str, number: i16, place: i16, definition: Definition) -> Result<Self> {
        definition.check()?;
        let Definition { labels, max_late_seconds, keep } = definition;
        let ladder = keep.into_iter().map(|keep| (keep.step, Retention::new(keep.days))).collect();
        Ok(Self {
            name: text::validate_name("counter", name)?.to_owned(),
            number,
            place: Some(place),
            labels,
            max_late_seconds,
            ladder,
        })
    }

    /// The same counter with other days or lateness. Windows that have expired stay expired.
    pub fn changed_to(&self, definition: Definition, now: i64) -> Result<Self> {
        let mut changed = Self::new(&self.name, self.number, self.place(), definition)?;
        if changed.labels != self.labels || !changed.steps().eq(self.steps()) {
            return Err(
                Code::Conflict.because("a counter's `labels` and the steps of its `keep` are fixed once it is made")
            );
        }
        for ((_, new), (_, old)) in changed.ladder.iter_mut().zip(&self.ladder) {
            *new = old.changed_to(new.days, now);
        }
        Ok(changed)
    }

    /// Checks a counter that comes from a file.
    pub fn check(&self) -> Result<()> {
        let NamedDefinition { counter, labels, max_late_seconds, keep } = self.into();
        text::validate_name("counter", &counter)?;
        Definition { labels, max_late_seconds, keep }.check()
    }

    pub fn is_built_in(&self) -> bool {
        series::custom_counter(self.series()).is_none()
    }

    pub fn place(&self) -> i16 {
        self.place.unwrap_or(self.number)
    }

    pub fn has_labels<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> bool {
        names.all(|name| self.labels.contains(name))
    }

    pub fn position_of(&self, label: &str) -> Result<usize> {
        self.labels.iter().position(|known| known == label).ok_or_else(|| {
            Error::field(
                label,
                format!("is not a label of counter {}, which has: {}", self.name, self.labels.join(", ")),
            )
        })
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.ladder.iter().map(|(step, _)| *step)
    }

    /// The series that the counter's events are written to: the finest step, however late they are.
    pub fn series(&self) -> Series {
        series::counter(self.number, self.ladder[0].0)
    }
}

impl Definition {
    fn check(&self) -> Result<()> {
        if self.labels.len() > Counter::MAX_LABELS {
            return Err(Error::field("labels", format!("has more than {} names", Counter::MAX_LABELS)));
        }
        for (index, label) in self.labels.iter().enumerate() {
            if self.labels[..index].iter().any(|earlier| earlier == label) {
                return Err(Error::field("labels", format!("has {label:?} twice")));
            }
            text::validate_name("labels", label)?;
        }
        let cause = match self.keep.as_slice() {
            [] => "needs at least one step",
            keep if !keep.iter().all(|keep| Counter::STEPS.contains(&keep.step)) => {
                "may have the steps 1m, 5m, hour, day, month and year"
            }
            keep if !keep.is_sorted_by(|a, b| a.step < b.step) => "must go from finer steps to coarser ones",
            keep if keep.iter().any(|keep| keep.days > Some(MAX_DAYS)) => {
                "may have at most 36500 days; null is for ever"
            }
            keep if !keep.is_sorted_by_key(|keep| keep.days.unwrap_or(u32::MAX)) => {
                "must keep each step at least as many days as the one before"
            }
            _ => return Ok(()),
        };
        Err(Error::field("keep", cause))
    }
}
