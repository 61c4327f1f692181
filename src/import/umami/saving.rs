//! Gathers the next part of a file while Postgres takes the last. A part commits with its rows' ids.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::row::NewRow;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::import::Report;
use crate::import::report::Skip;
use crate::import::seen_rows::{ANY_ZONE_MARGIN, RowId, SeenRows};
use crate::import::transaction::{begin_direct, lacks_detail, tally_events};
use crate::ledger::{Ledger, SiteRef};

pub struct Saver {
    ledger: Arc<Ledger>,
    site: SiteRef,
    part: Batch,
    saving: Option<JoinHandle<anyhow::Result<Saved>>>,
}

/// Rows, each after its line.
#[derive(Default)]
struct Batch(Vec<(u64, NewRow)>);

#[derive(Default)]
struct Saved {
    counted: u64,
    without_detail: u64,
    skipped: Vec<(Skip, u64)>,
}

impl Saver {
    pub fn new(core: &Core, site: &Site) -> Self {
        Self { ledger: core.ledger.clone(), site: site.reference(), part: Batch::default(), saving: None }
    }

    pub fn add(&mut self, line: u64, row: NewRow) {
        self.part.0.push((line, row));
    }

    /// Starts to save what has been added, once the part before it is saved.
    pub async fn save(&mut self, report: &mut Report) -> anyhow::Result<()> {
        self.wait(report).await?;
        let (ledger, site, part) = (self.ledger.clone(), self.site, std::mem::take(&mut self.part));
        self.saving = Some(tokio::spawn(async move { part.save(&ledger, site).await }));
        Ok(())
    }

    pub async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        let Some(saving) = self.saving.take() else { return Ok(()) };
        let saved = saving.await??;
        report.counted += saved.counted;
        report.without_detail += saved.without_detail;
        saved.skipped.into_iter().for_each(|(skip, line)| report.skip(skip, line));
        Ok(())
    }
}

impl Batch {
    async fn save(self, ledger: &Ledger, site: SiteRef) -> anyhow::Result<Saved> {
        // It holds the site's lock, so no other import takes the same rows meanwhile.
        let mut transaction = begin_direct(ledger, site).await?;
        let seen_rows = SeenRows { site: site.id, key_tag: None };
        let mut ids: Vec<RowId> = self.0.iter().map(|(_, row)| row.id).collect();
        let mut new = seen_rows.look_up(&mut transaction.transaction, &ids, ANY_ZONE_MARGIN).await?.new;

        let (mut saved, mut events) = (Saved::default(), Vec::new());
        ids.clear();
        for (line, NewRow { id, event, overlap_reason }) in self.0 {
            if let Some(skip) = if new.remove(&id.hash) { overlap_reason } else { Some(Skip::AlreadyImported) } {
                saved.skipped.push((skip, line));
                continue;
            }
            if event.is_counted() {
                saved.counted += 1;
            } else {
                saved.skipped.push((Skip::Ignored, line));
            }
            saved.without_detail += u64::from(lacks_detail(&event));
            ids.push(id);
            events.push(event);
        }
        seen_rows.record(&mut transaction.transaction, &ids).await?;
        let prepared = tally_events(ledger, site, &events)?;
        drop(events);
        transaction.merge(prepared).await?;
        transaction.commit().await?;
        Ok(saved)
    }
}
