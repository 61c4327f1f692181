//! Gathers the history of a question's people.

use std::sync::Arc;

use chrono::{Days, NaiveDate};
use futures_util::future::try_join_all;

use super::history::{CREDIT_DAYS, History, Needs, PastVisit, count_streaks};
use super::index::{BlockIndex, deciding_dates};
use super::visit_scan::VisitScan;
use crate::detail::{Block, DetailSnapshot};
use crate::error::Result;
use crate::explore::criteria::Criteria;
use crate::explore::pass::{Overflow, Pass};
use crate::explore::person_log::PersonLog;
use crate::explore::person_map::PersonMap;

/// The indexes of one question cover at most one row for this many bytes of the cache, so that they all stay in it.
const CACHE_BYTES_PER_INDEXED_ROW: i64 = 24;

/// `people` are those whose visits are wanted, and `None` means all. If `credited` is given, the others need only
/// their first visit.
pub async fn gather_history(
    detail: &mut DetailSnapshot,
    criteria: &Criteria,
    needs: Needs,
    people: Option<PersonMap<()>>,
    credited: Option<PersonMap<()>>,
    pass: &mut Pass,
) -> Result<Result<History, Overflow>> {
    if people.as_ref().is_some_and(PersonMap::is_empty) {
        return Ok(Ok(History { needs, visits: PersonMap::default(), values: Default::default() }));
    }
    let last = *criteria.dates().end();
    let earliest = if needs.first { detail.first_kept() } else { first_credited_date(criteria) };
    detail.list(&Block::surroundings(&(earliest..=last))).await?;
    let scan = Arc::new(VisitScan {
        criteria: criteria.clone(),
        dimensions: needs.dimensions.clone(),
        credits: needs.credits(),
        people,
        before: criteria.range.to * 1000,
        values: Default::default(),
    });

    let (mut indexes, mut first_to_scan) = (Vec::new(), earliest);
    // A site's many panels each ask for other dimensions of its few server events, which is not worth an index each.
    if needs.of_every_row() {
        for block in blocks_to_index(detail, criteria, earliest, needs.credits()) {
            let credits = needs.credits() && *block.dates().end() >= first_credited_date(criteria);
            let Some(index) = BlockIndex::of(detail, block, &scan, credits).await? else { break };
            indexes.push(index);
            first_to_scan = *block.dates().end() + Days::new(1);
        }
    }
    let Some(mut logs) = read_indexes(detail, indexes, &scan, pass).await? else { return Ok(Err(Overflow(2.0))) };
    match scan.run(detail, first_to_scan..=last, pass).await? {
        Ok(scanned) => logs.extend(scanned),
        Err(overflow) => return Ok(Err(overflow)),
    }
    let (values, credits) = (std::mem::take(&mut *scan.values.lock()), needs.credits());
    let keep = move |person: u64, visits: &mut Vec<PastVisit>| {
        let is_credited = credits && credited.as_ref().is_none_or(|credited| credited.has(person));
        if is_credited { count_streaks(visits) } else { visits.truncate(1) }
    };
    Ok(PersonMap::of(detail, logs, pass, keep).await?.map(|visits| {
        pass.keep(visits.bytes() + values.bytes());
        History { needs, visits, values }
    }))
}

/// A log for each thread. `None` if the pass is over its budget.
async fn read_indexes(
    detail: &mut DetailSnapshot,
    indexes: Vec<BlockIndex>,
    scan: &Arc<VisitScan>,
    pass: &Pass,
) -> Result<Option<Vec<PersonLog<PastVisit>>>> {
    let thread = |indexes: &[BlockIndex]| {
        let (indexes, scan, shard, mut log) = (indexes.to_vec(), scan.clone(), pass.people, PersonLog::new(pass));
        detail.run_blocking(move || {
            for index in indexes {
                if index.log_visits(&scan, shard, &mut log)?.is_break() {
                    return Ok(None);
                }
            }
            Ok(Some(log))
        })
    };
    let threads: Vec<_> = indexes.chunks(indexes.len().div_ceil(pass.threads).max(1)).map(thread).collect();
    Ok(try_join_all(threads).await?.into_iter().collect())
}

/// A run can begin on the day before its first interactive row, and a day can be shorter than 24 hours.
pub fn first_credited_date(criteria: &Criteria) -> NaiveDate {
    *criteria.dates().start() - Days::new(CREDIT_DAYS + 2)
}

/// The oldest blocks with rows, as far as today's rows cannot change them. With `credits` any visit of the range can
/// matter, so a block must lie before the range. Otherwise it only has to end before the range does.
fn blocks_to_index(detail: &DetailSnapshot, criteria: &Criteria, earliest: NaiveDate, credits: bool) -> Vec<Block> {
    let limit = if credits { *criteria.dates().start() - Days::new(1) } else { *criteria.dates().end() };
    let mut blocks: Vec<Block> = detail.dates_with_rows(earliest..=limit).into_iter().map(Block::of).collect();
    blocks.dedup();
    let mut rows_left = detail.cache.capacity() as i64 / CACHE_BYTES_PER_INDEXED_ROW;
    let is_worth_indexing = |block: &Block| {
        rows_left -= detail.size_in_rows(block.dates());
        let is_settled = *deciding_dates(detail, *block).end() < criteria.today;
        rows_left >= 0 && is_settled && *block.dates().end() < limit
    };
    blocks.into_iter().take_while(is_worth_indexing).collect()
}
