//! The rules of a funnel, for one person: which rows match its stages, and how far they lead.

use bytemuck::{Pod, Zeroable};

use super::goal_matches::goals_by_row;
use super::person_log::{LogEntry, PersonLog, by_person};
use super::selection::{RowSpan, Selection};
use super::view::View;
use crate::catalog::sites::{Goal, MAX_STAGES};
use crate::simd::mapped;

/// A row that matches some stages. Without its padding, a pass holds a fifth more of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct StageRow {
    /// Its Unix milliseconds, then one low bit for each stage.
    millis_and_stages: i64,
    /// For a row of the first stage, what the funnel is grouped by.
    pub label: u32,
}

/// A person's way through a funnel: one row for each stage that they reach.
#[derive(Default)]
pub struct Attempt {
    pub reached: usize,
    millis: [i64; MAX_STAGES],
    /// Of the first row.
    pub label: u32,
}

impl StageRow {
    fn millis(self) -> i64 {
        self.millis_and_stages >> MAX_STAGES
    }

    fn matches(self, stage: usize) -> bool {
        self.millis_and_stages >> stage & 1 == 1
    }
}

/// Logs the kept rows that match a stage. The view needs the columns of pages, events and times. `label_of` is told
/// whether the row is of the first stage.
pub fn log_stage_rows(
    log: &mut PersonLog<StageRow>,
    view: &View,
    stages: &[Goal],
    mut label_of: impl FnMut(RowSpan, bool) -> u32,
) {
    let (table, segments) = (view.table, &view.partition.segments);
    let matched: Vec<u8> = goals_by_row(table, stages, &view.criteria.memo);
    let mut selection = Selection::of(view);
    selection.keep_rows(mapped(&matched, |stages| stages != 0));
    let spans = selection.spans(true);
    log.push_where(spans.len(), |position| {
        let (segment, row) = (spans[position].segment(), spans[position].rows().start);
        let millis_and_stages = view.millis(segments.run(segment), row) << MAX_STAGES | i64::from(matched[row]);
        (
            true,
            segments.person(segment),
            StageRow { millis_and_stages, label: label_of(spans[position], matched[row] & 1 == 1) },
        )
    });
}

/// Passes each person who reaches the first stage to `add`, with their best attempt. `entries` must have all of these
/// people's.
pub fn attempts(
    entries: &[LogEntry<StageRow>],
    stage_count: usize,
    within_millis: i64,
    mut add: impl FnMut(u64, &Attempt),
) {
    // The order is stable, so a device's rows of one millisecond stay in order of arrival.
    by_person(entries, StageRow::millis, |person, rows| {
        let attempt = Attempt::best(rows, stage_count, within_millis);
        if attempt.reached > 0 {
            add(person, &attempt);
        }
    });
}

impl Attempt {
    /// The attempt that gets furthest, and of several such the earliest. It takes the earliest row for each stage.
    fn best(rows: &[LogEntry<StageRow>], stage_count: usize, within_millis: i64) -> Self {
        // A later start never has an earlier row for any stage, so each stage's search goes on where it stopped.
        let (mut best, mut positions) = (Self::default(), [0; MAX_STAGES]);
        for start in (0..rows.len()).filter(|start| rows[*start].value.matches(0)) {
            let first = rows[start].value;
            let mut attempt = Self { reached: 1, millis: [first.millis(); MAX_STAGES], label: first.label };
            let mut is_too_slow = false;
            positions[0] = start;
            for stage in 1..stage_count {
                let from = positions[stage].max(positions[stage - 1] + 1);
                let Some(found) = (from..rows.len()).find(|row| rows[*row].value.matches(stage)) else { break };
                (positions[stage], attempt.millis[stage]) = (found, rows[found].value.millis());
                is_too_slow = attempt.millis[stage] - first.millis() > within_millis;
                if is_too_slow {
                    break;
                }
                attempt.reached += 1;
            }
            if attempt.reached > best.reached {
                best = attempt;
            }
            // A later start can only help with the time limit.
            if !is_too_slow {
                break;
            }
        }
        best
    }

    /// Each stage reached after the first, with the milliseconds from the one before.
    pub fn waits(&self) -> impl Iterator<Item = (usize, u64)> {
        (1..self.reached).map(|stage| (stage, (self.millis[stage] - self.millis[stage - 1]) as u64))
    }
}
