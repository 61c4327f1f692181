//! Saves Umami's rows in batches. Each batch commits together with its rows' ids.

use std::sync::Arc;

use super::row::NewRow;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::import::Report;
use crate::import::background::{BackgroundSave, BatchReport};
use crate::import::report::Skip;
use crate::import::seen_rows::{ANY_ZONE_MARGIN, RowId, SeenRows};
use crate::import::transaction::{ImportTransaction, PreparedBatch};
use crate::ledger::{Ledger, SiteRef};

/// Collects the next batch while Postgres saves the previous one.
pub struct Saver {
    ledger: Arc<Ledger>,
    site: SiteRef,
    batch: Batch,
    background: BackgroundSave,
}

/// Rows, each with its line number.
#[derive(Default)]
struct Batch(Vec<(u64, NewRow)>);

impl Saver {
    pub fn new(core: &Core, site: &Site) -> Self {
        Self {
            ledger: core.ledger.clone(),
            site: site.reference(),
            batch: Batch::default(),
            background: BackgroundSave::default(),
        }
    }

    pub fn add(&mut self, line: u64, row: NewRow) {
        self.batch.0.push((line, row));
    }

    /// Waits for the previous batch, then starts to save the rows added since.
    pub async fn save(&mut self, report: &mut Report) -> anyhow::Result<()> {
        let (ledger, site, batch) = (self.ledger.clone(), self.site, std::mem::take(&mut self.batch));
        self.background.start(report, async move { batch.save(&ledger, site).await }).await
    }

    /// Waits until the batch in progress has committed.
    pub async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        self.background.wait(report).await
    }
}

impl Batch {
    async fn save(self, ledger: &Ledger, site: SiteRef) -> anyhow::Result<BatchReport> {
        // The transaction holds the site's lock, so no other import can add the same rows between the lookup and the
        // commit.
        let mut transaction = ImportTransaction::begin(ledger, site).await?;
        let seen_rows = SeenRows { site: site.id, key_tag: None };
        let mut ids: Vec<RowId> = self.0.iter().map(|(_, row)| row.id).collect();
        let mut new = seen_rows.look_up(&mut transaction.postgres, &ids, ANY_ZONE_MARGIN).await?.new;

        let (mut skipped, mut events) = (Vec::new(), Vec::new());
        ids.clear();
        for (line, NewRow { id, event, overlap_reason, .. }) in self.0 {
            if let Some(skip) = if new.remove(&id.hash) { overlap_reason } else { Some(Skip::AlreadyImported) } {
                skipped.push((skip, line));
                continue;
            }
            if !event.is_counted() {
                skipped.push((Skip::Ignored, line));
            }
            ids.push(id);
            events.push(event);
        }
        seen_rows.record(&mut transaction.postgres, &ids).await?;
        let mut batch_report = BatchReport::new(skipped);
        batch_report.add(&events);
        let prepared = PreparedBatch::of_events(ledger, site, [events])?;
        transaction.merge(prepared).await?;
        transaction.commit().await?;
        Ok(batch_report)
    }
}
