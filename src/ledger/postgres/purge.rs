//! Deletes the tallies of whole days.

use super::merge::Merge;
use super::tallies;
use crate::error::Result;
use crate::ledger::{Series, SiteRef, Tally};
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// A roll-up's rows are rewritten once for each batch of days of about this size.
const BATCH_BYTES: usize = 8 << 20;

/// `saved` lists each series at every step at which it has tallies.
pub async fn purge_tallies(transaction: &mut Transaction, site: SiteRef, days: Range, saved: &[Series]) -> Result<()> {
    let (rollups, others): (Vec<Series>, Vec<Series>) =
        saved.iter().partition(|series| series.is_rollup() && series.step > Step::Day);
    for series in others {
        tallies::delete(transaction, site.id, series, days.stored_starts(series.step, site.zone)).await?;
    }
    for rollup in rollups {
        rebuild_rollup(transaction, site, rollup, days).await?;
    }
    Ok(())
}

/// Nothing can be taken out of a sketch, so the roll-ups that held the `changed` days are rebuilt from their days.
pub async fn rebuild_rollup(
    transaction: &mut Transaction,
    site: SiteRef,
    rollup: Series,
    changed: Range,
) -> Result<()> {
    let bucket = |time| Range::around(time, rollup.step, site.zone);
    let whole = Range { from: bucket(changed.from).from, to: bucket(changed.to - 1).to };
    tallies::delete(transaction, site.id, rollup, whole.stored_starts(rollup.step, site.zone)).await?;
    let days = rollup.at(Step::Day);
    let starts = tallies::buckets(transaction, site.id, days, whole.stored_starts(Step::Day, site.zone)).await?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for &day in &starts {
        let tallies = tallies::select(transaction, site.id, days, Range { from: day, to: day + 1 }).await?;
        bytes += tallies.iter().map(bytes_of).sum::<usize>();
        batch.extend(tallies);
        if bytes >= BATCH_BYTES || Some(&day) == starts.last() {
            let mut merge = Merge::default();
            merge.add(rollup, &batch, |day| rollup.step.floor(Step::Day.current_start(day, site.zone), site.zone));
            merge.write(transaction, site.id).await?;
            (batch, bytes) = (Vec::new(), 0);
        }
    }
    Ok(())
}

fn bytes_of(tally: &Tally) -> usize {
    size_of::<Tally>() + tally.key.len() + tally.sketches.iter().flatten().map(|sketch| sketch.0.len()).sum::<usize>()
}
