//! Saves one batch in the background while the import prepares the next.

use tokio::task::JoinHandle;

use super::report::{Report, Skip};
use crate::ledger::Event;

/// The batch that is being saved, if any. Batches are saved one at a time, in order.
#[derive(Default)]
pub struct BackgroundSave(Option<JoinHandle<anyhow::Result<BatchReport>>>);

/// What a batch adds to the [`Report`] once it has committed.
pub struct BatchReport {
    counted: u64,
    /// Counted rows that are too old to get a row of detail.
    without_detail: u64,
    /// The reason and the line number of each row that was skipped while saving.
    skipped: Vec<(Skip, u64)>,
}

impl BackgroundSave {
    /// Waits for the previous batch, then starts `save`.
    pub async fn start(
        &mut self,
        report: &mut Report,
        save: impl Future<Output = anyhow::Result<BatchReport>> + Send + 'static,
    ) -> anyhow::Result<()> {
        self.wait(report).await?;
        self.0 = Some(tokio::spawn(save));
        Ok(())
    }

    /// Waits until the batch in progress has committed, and adds it to `report`.
    pub async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        let Some(save) = self.0.take() else { return Ok(()) };
        let batch = save.await??;
        report.counted += batch.counted;
        report.without_detail += batch.without_detail;
        batch.skipped.into_iter().for_each(|(skip, line)| report.skip(skip, line));
        Ok(())
    }
}

impl BatchReport {
    pub fn new(skipped: Vec<(Skip, u64)>) -> Self {
        Self { counted: 0, without_detail: 0, skipped }
    }

    pub fn add(&mut self, events: &[Event]) {
        for event in events.iter().filter(|event| event.is_counted()) {
            self.counted += 1;
            self.without_detail += u64::from(event.record.as_ref().is_some_and(|record| !record.has_detail));
        }
    }
}
