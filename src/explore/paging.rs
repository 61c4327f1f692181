//! Which rows of a long answer are wanted.

use super::groups::MAX_GROUPS;
use crate::error::{Code, Error, Result};
use crate::http::csv::Format;
use crate::http::{BoundedInt, Limit};

const DEFAULT_LIMIT: usize = 100;
/// The most text from rows in one answer.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// For an answer that holds the skipped rows in memory while it is worked out.
pub type HeldOffset = BoundedInt<0, 1_000_000>;

#[derive(Clone, Copy)]
pub struct Paging {
    pub offset: usize,
    pub limit: usize,
}

impl Paging {
    pub fn of(limit: Option<Limit>, offset: Option<u32>) -> Self {
        Self { offset: offset.unwrap_or(0) as usize, limit: limit.map_or(DEFAULT_LIMIT, |limit| limit.0 as usize) }
    }

    /// Like [`Self::of`], where `limit` may also be `all`.
    pub fn read(limit: Option<&str>, offset: Option<u32>, format: Format) -> Result<Self> {
        match limit {
            Some("all") if format == Format::Csv => Ok(Self { limit: MAX_GROUPS, ..Self::of(None, offset) }),
            Some("all") => Err(Error::field("limit", "can be `all` only with `format=csv`")),
            _ => {
                Ok(Self::of(limit.map(Limit::parse).transpose().map_err(|cause| Error::field("limit", cause))?, offset))
            }
        }
    }

    /// How many of the first rows decide the page, and whether more follow.
    pub fn rows_needed(self) -> usize {
        self.offset + self.limit + 1
    }

    /// Cuts sorted rows to the page, and says whether more follow.
    pub fn cut<T>(self, rows: &mut Vec<T>) -> Result<bool> {
        let more = self.has_more(rows.len())?;
        rows.truncate(self.offset + self.limit);
        rows.drain(..self.offset.min(rows.len()));
        Ok(more)
    }

    /// Whether the page ends before so many rows do. A CSV has no `more`, so for `limit=all` a cut list would pass for a
    /// whole one.
    pub fn has_more(self, rows: usize) -> Result<bool> {
        let more = rows > self.offset + self.limit;
        if more && self.limit == MAX_GROUPS {
            return Err(Code::QueryTooLarge.because(format!(
                "`limit` is `all`, which is more than {MAX_GROUPS} rows here: add a filter, or ask for a shorter range"
            )));
        }
        Ok(more)
    }
}

/// Drops all but the `count` least items, which it leaves in no order.
pub fn keep_least<T>(items: &mut Vec<T>, count: usize, compare: impl FnMut(&T, &T) -> std::cmp::Ordering) {
    if items.len() > count {
        items.select_nth_unstable_by(count, compare);
        items.truncate(count);
    }
}

/// Like [`keep_least`], for a list that is still growing. It waits for some excess, so that the time stays linear.
pub fn prune<T>(items: &mut Vec<T>, count: usize, compare: impl FnMut(&T, &T) -> std::cmp::Ordering) {
    if items.len() > count + count / 4 + 1024 {
        keep_least(items, count, compare);
    }
}

pub fn check_text_size(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES {
        let mebibytes = MAX_TEXT_BYTES >> 20;
        return Err(Code::QueryTooLarge.because(format!(
            "these rows have more than {mebibytes} MiB of names: ask for them in pages, with a lower `limit`"
        )));
    }
    Ok(())
}
