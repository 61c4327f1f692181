//! Finds the goals that each row of a table matches. A funnel's stages are matched as goals too.

use std::ops::{BitOr, Shl};

use super::memo::Memo;
use crate::catalog::sites::Goal;
use crate::detail::Table;
use crate::record::Dimension;
use crate::simd::{mapped, picked, positions};

/// A set of a site's goals, as one bit for each. The limit on a site's goals keeps them within these bits.
pub type GoalSet = u128;

/// Each row's goals, as one bit for each in a number of the type `Set`. Page views match by page, and events by name.
pub fn goals_by_row<Set>(table: &Table, goals: &[Goal], memo: &Memo) -> Vec<Set>
where
    Set: From<bool> + Shl<usize, Output = Set> + BitOr<Output = Set> + Copy + Default + Send + Sync + 'static,
{
    let key = Vec::from_iter(goals.iter().map(|goal| (goal.event(), goal.page().map(|pattern| pattern.0))));
    let by_code = |dimension: Dimension, is_match: fn(&Goal, &str) -> bool| {
        let set_of = |text: &str| {
            let bits = goals.iter().enumerate().map(|(position, goal)| Set::from(is_match(goal, text)) << position);
            bits.fold(Set::default(), Set::bitor)
        };
        memo.by_code((dimension, &key), &table.texts(dimension).dictionary, set_of)
    };
    let by_page = by_code(Dimension::Page, |goal, page| goal.page().is_some_and(|pattern| pattern.matches(page)));
    let by_event = by_code(Dimension::Event, |goal, name| goal.event() == Some(name));

    let (mut by_row, events) = (picked(&by_page, &table.texts(Dimension::Page).codes), table.texts(Dimension::Event));
    // A table of server events may have no page at all.
    by_row.resize(table.row_count(), by_page[0]);
    for row in positions(&mapped(&events.codes, |code| code != 0)) {
        by_row[row as usize] = by_event[events.codes[row as usize] as usize];
    }
    by_row
}
