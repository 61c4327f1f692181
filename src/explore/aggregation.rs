//! Runs an aggregation over detail in bounded memory, however many visitors there are.
//!
//! Every figure is a sum over visitors. So if the visitor log outgrows its budget, the scan restarts
//! in several passes, each over one range of pseudonyms. Large days are stored in such ranges, so
//! the time stays linear in the number of rows.

use std::sync::Arc;

use super::visitor_log::MemoryBudget;
use crate::detail::{Columns, DetailSnapshot, ScanOutcome, Scanner, Shard};
use crate::error::{Code, Result};

const MAX_PASSES: usize = 256;
/// Days differ in size, so the guess at the number of passes is raised by this much.
const MARGIN: f64 = 1.1;

/// A computation over detail, such as a query's groups or a funnel. Each thread scans with a scanner
/// of its own, and the scanners are then merged.
pub trait Aggregation: Send + Sync + 'static {
    type Scanner: Scanner;
    type Output: Default + Send + 'static;

    fn columns(&self) -> Columns;

    fn scanner(self: Arc<Self>, budget: MemoryBudget) -> Self::Scanner;

    /// Adds the scanners' results for the visitors in `shard` to the output.
    fn merge(
        &self,
        output: &mut Self::Output,
        scanners: Vec<Self::Scanner>,
        shard: Shard,
        threads: usize,
    ) -> Result<()>;
}

pub async fn aggregate<A: Aggregation>(detail: &mut DetailSnapshot, aggregation: A) -> Result<A::Output> {
    let (columns, aggregation, threads) = (aggregation.columns(), Arc::new(aggregation), detail.threads);
    let mut passes = 1;
    'restart: while passes <= MAX_PASSES {
        let mut output = A::Output::default();
        for shard in Shard::parts(passes) {
            let budget = MemoryBudget::default();
            let scanners = (0..threads).map(|_| aggregation.clone().scanner(budget.clone())).collect();
            let scanners = match detail.scan(shard, &columns, scanners).await? {
                ScanOutcome::Complete(scanners) => scanners,
                ScanOutcome::Stopped(share_done) => {
                    passes = ((passes as f64 * MARGIN / share_done).ceil() as usize).next_power_of_two();
                    continue 'restart;
                }
            };
            let aggregation = aggregation.clone();
            output = detail
                .run_blocking(move || aggregation.merge(&mut output, scanners, shard, threads).map(|()| output))
                .await?;
        }
        return Ok(output);
    }
    Err(Code::QueryTooLarge
        .because("too many rows match, in all or of one visitor: add a filter, or ask for a shorter range"))
}
