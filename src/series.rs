//! Every series that features count into. They are listed in one place because their ids are stored: none may
//! change or be used twice. The id 4 is the ledger's own [`Series::INTAKE`].
//!
//! Ids from 10 on belong to top lists and counters, so any other series needs a free id below 10.

use crate::ledger::{Series, Shape};
use crate::record::Dimension;
use crate::time::Step;

/// A site's page views, visitors and addresses.
pub const TRAFFIC: Series = Series::new(1, Step::Hour, &TRAFFIC_SHAPE);
/// Page views by the minute.
pub const MINUTES: Series = Series::new(2, Step::Minute, &Shape::COUNTS_ONLY);
/// The visitors of each minute, kept only while they count as "now".
pub const RECENT: Series = Series::new(3, Step::Minute, &Shape { sketches: 1, ..Shape::COUNTS_ONLY });
/// Each article's views and readers.
pub const ARTICLES: Series = Series::new(5, Step::Day, &ARTICLES_SHAPE);
/// Marks the days that came from another tool: see [`Imported`](crate::imported::Imported).
pub const IMPORTED: Series = Series::new(6, Step::Day, &Shape::COUNTS_ONLY);
/// How many of an hour's page views came from access logs.
pub const LOGGED: Series = Series::new(7, Step::Hour, &Shape::COUNTS_ONLY);
/// Keyed by the digests of the files of counts that have been counted.
pub const FILES: Series = Series::new(9, Step::Day, &Shape::COUNTS_ONLY);
/// The top list of named events.
pub const EVENTS: Series = top_list(Dimension::Event);
/// The counters up to this one need no definition, and cannot be deleted.
pub const LAST_BUILT_IN_COUNTER: Series = counter(1, Step::Day);

const FIRST_TOP_LIST: i16 = 10;
const FIRST_COUNTER: i16 = 100;

const TRAFFIC_SHAPE: Shape =
    Shape { sketches: 2, rollups: &[Step::Day, Step::Month, Step::Lifetime], rollups_have_sketches: true };
/// An article's readers are added up day by day, so its roll-ups need only counts.
const ARTICLES_SHAPE: Shape =
    Shape { sketches: 1, rollups: &[Step::Month, Step::Lifetime], rollups_have_sketches: false };
const TOP_LIST_SHAPE: Shape = Shape { sketches: 1, rollups: &[Step::Month], rollups_have_sketches: true };

/// The page views and visitors of each value of a dimension.
pub const fn top_list(dimension: Dimension) -> Series {
    Series::new(FIRST_TOP_LIST + dimension as i16, Step::Day, &TOP_LIST_SHAPE)
}

/// The dimension whose top list this is.
pub fn dimension_of(series: Series) -> Option<Dimension> {
    Dimension::ranked().find(|dimension| top_list(*dimension).id == series.id)
}

pub const fn counter(number: i16, step: Step) -> Series {
    Series::new(FIRST_COUNTER + number, step, &Shape::COUNTS_ONLY)
}

pub fn is_counter(series: Series) -> bool {
    series.id >= FIRST_COUNTER
}

/// The number of the series' counter, if that is one that a user has defined.
pub fn custom_counter(series: Series) -> Option<i16> {
    (series.id > LAST_BUILT_IN_COUNTER.id).then(|| series.id - FIRST_COUNTER)
}

/// The series that Redis, Postgres and the spool store under this id.
pub fn stored(id: i16, step: Step) -> Series {
    if (FIRST_TOP_LIST..FIRST_COUNTER).contains(&id) {
        return Series::new(id, step, &TOP_LIST_SHAPE);
    }
    let with_sketches = [TRAFFIC, RECENT, ARTICLES].into_iter().find(|series| series.id == id);
    with_sketches.map_or(Series::new(id, step, &Shape::COUNTS_ONLY), |series| series.at(step))
}
