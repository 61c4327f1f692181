//! Finds out from a file's dates whether the day or the month comes first.

use anyhow::bail;

use super::{DateOrder, TimeError, read_time};

#[derive(Default)]
pub struct DateOrderDetector {
    evidence: Option<Evidence>,
    /// The error for the first date that could be read either way.
    ambiguity: Option<String>,
}

/// The first date that is valid in only one order.
#[derive(Clone, Copy)]
struct Evidence {
    order: DateOrder,
    line: u64,
}

impl DateOrderDetector {
    pub fn observe(&mut self, line: u64, time: &str) -> anyhow::Result<()> {
        match (self.evidence, DateOrder::shown_by(time)) {
            (None, Some(order)) => self.evidence = Some(Evidence { order, line }),
            (Some(evidence), Some(order)) if order != evidence.order => {
                bail!("lines {} and {line} put the day and the month in different orders", evidence.line)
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

    /// Returns `None` if no date needs an order. Fails if a date is ambiguous, and no other date shows the order.
    pub fn finish(self) -> anyhow::Result<Option<DateOrder>> {
        match (self.evidence, self.ambiguity) {
            (None, Some(error)) => bail!(error),
            (evidence, _) => Ok(evidence.map(|evidence| evidence.order)),
        }
    }
}
