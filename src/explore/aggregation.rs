//! Runs a question over detail in bounded memory, however many people there are.
//!
//! Every figure is a sum over people. So if what a pass remembers about them outgrows its budget, the question starts
//! again in several passes, each over one range of pseudonyms. Large days are stored in such ranges of devices, so
//! on a site without users the time stays linear in the number of rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::pass::{Overflow, Pass, in_passes};
use super::people_facts::gather_facts;
use super::range_scan::RangeScan;
use super::view::View;
use crate::detail::{Columns, DetailSnapshot, Joins, Shard};
use crate::error::Result;

/// A question to detail, such as a query's groups or a funnel. Each thread scans into a state of its own, and the
/// states are then merged.
pub trait Aggregation: Send + Sync + 'static {
    type State: Send + 'static;
    type Output: Default + Send + 'static;

    fn criteria(&self) -> &Criteria;

    /// The dimensions that it asks a view for, beside those of the filters.
    fn dimensions(&self) -> &[QueryDimension];

    fn joins(&self) -> Joins;

    /// Adds the columns that it reads, beside those of its criteria and dimensions.
    fn with_columns(&self, columns: Columns) -> Columns;

    fn state(&self, pass: &Pass) -> Self::State;

    /// Views come in no particular order. `Break` says that the pass is over its budget.
    fn scan(&self, state: &mut Self::State, view: &View) -> Result<ControlFlow<()>>;

    /// Adds the results for the people of one pass to the output.
    fn merge(&self, output: &mut Self::Output, states: Vec<Self::State>, pass: &Pass) -> Result<()>;
}

pub async fn aggregate<A: Aggregation>(detail: &mut DetailSnapshot, aggregation: A) -> Result<A::Output> {
    let (aggregation, mut passes) = (Arc::new(aggregation), 1);
    'restart: loop {
        let mut output = A::Output::default();
        for people in in_passes(passes)? {
            let mut pass = Pass::new(people, detail);
            let states = match scan_pass(detail, &aggregation, &mut pass).await? {
                Ok(states) => states,
                Err(overflow) => {
                    passes = overflow.passes_after(passes);
                    continue 'restart;
                }
            };
            let aggregation = aggregation.clone();
            output =
                detail.run_blocking(move || aggregation.merge(&mut output, states, &pass).map(|()| output)).await?;
        }
        return Ok(output);
    }
}

async fn scan_pass<A: Aggregation>(
    detail: &mut DetailSnapshot,
    aggregation: &Arc<A>,
    pass: &mut Pass,
) -> Result<Result<Vec<A::State>, Overflow>> {
    let (criteria, dimensions) = (aggregation.criteria().clone(), aggregation.dimensions());
    let facts = match Box::pin(gather_facts(detail, &criteria, dimensions, pass)).await? {
        Ok(facts) => facts,
        Err(overflow) => return Ok(Err(overflow)),
    };
    let columns = aggregation.with_columns(QueryDimension::with_columns_of(dimensions, criteria.columns()));
    let joins = if pass.people == Shard::ALL { aggregation.joins() } else { Joins::People };
    let (scan, shared) = (RangeScan { criteria, facts, joins, columns }, aggregation.clone());
    scan.run(detail, pass, || aggregation.state(pass), move |state, view| shared.scan(state, view)).await
}
