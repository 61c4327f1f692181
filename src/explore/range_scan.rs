//! Scans the rows of a question's range, for the people of one pass.

use std::ops::ControlFlow;

use super::criteria::Criteria;
use super::pass::{Overflow, Pass};
use super::view::{PeopleFacts, View};
use crate::detail::{Column, Columns, DetailSnapshot, Joins, Scan};
use crate::error::Result;

pub struct RangeScan {
    pub criteria: Criteria,
    pub facts: PeopleFacts,
    pub joins: Joins,
    pub columns: Columns,
}

impl RangeScan {
    /// Each thread makes a state with `new_state`, and adds its views to it.
    pub async fn run<S: Send + 'static>(
        self,
        detail: &mut DetailSnapshot,
        pass: &Pass,
        new_state: impl Fn() -> S,
        add: impl Fn(&mut S, &View) -> Result<ControlFlow<()>> + Send + Sync + 'static,
    ) -> Result<Result<Vec<S>, Overflow>> {
        let Self { criteria, facts, joins, columns } = self;
        let has_facts = facts.history.is_some() || facts.who.is_some() || !facts.funnels.is_empty();
        let scan = Scan {
            dates: criteria.dates(),
            with_night_before: true,
            joins: if has_facts { Joins::People } else { joins },
            people: pass.people,
            columns: columns
                .with(facts.history.as_ref().is_some_and(|history| history.needs.times()).then_some(Column::Times)),
        };
        let states = (0..pass.threads).map(|_| new_state()).collect();
        let outcome = detail.scan(&scan, states, move |state, part| add(state, &View::new(part, &criteria, &facts)));
        Ok(pass.states_of(outcome.await?))
    }
}
