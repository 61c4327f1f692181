//! Keeps a question's memory bounded, however many visitors it is about.
//!
//! All figures add up over visitors. So when the notes on all of them would not fit, the question is
//! asked again for one part of the pseudonyms after another. Large days are stored in such parts, so
//! the time still grows with the rows and no faster.

use std::sync::Arc;

use super::visitor_log::Budget;
use crate::detail::{Columns, DetailSnapshot, Scanned, Scanner, Shard};
use crate::error::{Code, Result};

const MOST_PASSES: usize = 256;
/// Days differ in size, so the guess at the number of passes is raised by this much.
const MARGIN: f64 = 1.1;

pub trait Inquiry: Send + Sync + 'static {
    type Scanner: Scanner;
    type Found: Default + Send + 'static;

    fn columns(&self) -> Columns;

    fn scanner(self: Arc<Self>, budget: Budget) -> Self::Scanner;

    /// Adds what the scanners have seen of the visitors in `cell`.
    fn gather(&self, found: &mut Self::Found, scanners: Vec<Self::Scanner>, cell: Shard, threads: usize) -> Result<()>;
}

pub async fn in_passes<I: Inquiry>(detail: &mut DetailSnapshot, inquiry: I) -> Result<I::Found> {
    let (columns, inquiry, threads) = (inquiry.columns(), Arc::new(inquiry), detail.threads);
    let mut passes = 1;
    'anew: while passes <= MOST_PASSES {
        let mut found = I::Found::default();
        for cell in Shard::parts(passes) {
            let budget = Budget::default();
            let scanners = (0..threads).map(|_| inquiry.clone().scanner(budget.clone())).collect();
            let scanners = match detail.scan(cell, &columns, scanners).await? {
                Scanned::Whole(scanners) => scanners,
                Scanned::Stopped(share) => {
                    passes = ((passes as f64 * MARGIN / share).ceil() as usize).next_power_of_two();
                    continue 'anew;
                }
            };
            let inquiry = inquiry.clone();
            found = detail.compute(move || inquiry.gather(&mut found, scanners, cell, threads).map(|()| found)).await?;
        }
        return Ok(found);
    }
    Err(Code::QueryTooLarge
        .because("too many rows match, in all or of one visitor: add a filter, or ask for a shorter range"))
}
