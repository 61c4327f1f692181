//! Which of the day and the month comes first in a file, by what its dates show.

use anyhow::bail;

use super::{DateOrder, TimeError, read_time};

#[derive(Default)]
pub struct DateSurvey {
    shown: Option<Shown>,
    /// The refusal of the first date that could be read either way.
    ambiguity: Option<String>,
}

#[derive(Clone, Copy)]
struct Shown {
    order: DateOrder,
    line: u64,
}

impl DateSurvey {
    pub fn see(&mut self, line: u64, time: &str) -> anyhow::Result<()> {
        match (self.shown, DateOrder::shown_by(time)) {
            (None, Some(order)) => self.shown = Some(Shown { order, line }),
            (Some(shown), Some(order)) if order != shown.order => {
                bail!("lines {} and {line} put the day and the month in different orders", shown.line)
            }
            (None, None) if self.ambiguity.is_none() => {
                if let Err(error @ TimeError::Ambiguous(_)) = read_time(time, None) {
                    self.ambiguity = Some(format!("line {line}: {error}"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `None` if no date needs an order.
    pub fn finish(self) -> anyhow::Result<Option<DateOrder>> {
        match (self.shown, self.ambiguity) {
            (None, Some(refusal)) => bail!(refusal),
            (shown, _) => Ok(shown.map(|shown| shown.order)),
        }
    }
}
