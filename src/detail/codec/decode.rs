//! Reads stored columns back into a table, and refuses any that is damaged.

use std::sync::Arc;

use super::{FORMAT, WHOLE};
use crate::detail::byte_planes::Reader;
use crate::detail::columns::Column;
use crate::detail::dictionary::Dictionary;
use crate::detail::overrides::Overrides;
use crate::detail::reports::Reports;
use crate::detail::run_length::RunLength;
use crate::detail::table::{Amounts, Properties, Table};
use crate::detail::text_column::TextColumn;
use crate::error::{Error, Result};
use crate::record::{Dimension, User};

/// A stored column whose dictionaries are decoded. The rest is still compressed.
#[derive(Default)]
pub struct PackedColumn {
    dictionaries: Vec<Arc<Dictionary>>,
    /// In the column `overrides`, the dimension of each dictionary.
    dimensions: Vec<Dimension>,
    /// Empty for a column without values.
    lists: Box<[u8]>,
}

impl PackedColumn {
    pub fn open(format: i16, column: Column, bytes: Option<&[u8]>) -> Result<Self> {
        if format < FORMAT {
            return Err(Error::internal("a chunk of detail is not converted to the current format yet: see the log"));
        }
        if format != FORMAT {
            return Err(from_another_release());
        }
        let Some(rest) = bytes else { return Ok(Self::default()) };
        let mut reader = Reader { rest };
        let dimensions = if column == Column::Overrides { read_dimensions(&mut reader)? } else { Vec::new() };
        let count = match column {
            Column::Text(_) | Column::Reports => 1,
            Column::Properties => 2,
            _ => dimensions.len(),
        };
        let dictionaries = (0..count).map(|_| read_dictionary(&mut reader)).collect::<Option<_>>();
        let dictionaries = dictionaries.filter(|_| !reader.rest.is_empty()).ok_or_else(|| damaged(column))?;
        Ok(Self { dictionaries, dimensions, lists: reader.rest.into() })
    }

    /// [`Column::Runs`] must be decoded first, because the lengths of the other columns are checked against it.
    pub fn decode_into(&self, column: Column, table: &mut Table) -> Result<()> {
        let mut reader = Reader { rest: &self.lists };
        let is_read =
            self.lists.is_empty() || (self.read(column, &mut reader, table).is_some() && reader.rest.is_empty());
        if is_read { Ok(()) } else { Err(damaged(column)) }
    }

    fn read(&self, column: Column, reader: &mut Reader, table: &mut Table) -> Option<()> {
        let (runs, rows) = (table.run_count(), table.row_count());
        match column {
            Column::Runs => table.first_rows = prefix_sums_from_zero(&reader.u32s()?),
            Column::Devices => table.devices = of_length(runs, read_devices(reader))?,
            Column::Times => {
                table.starts = of_length(runs, reader.u32s())?;
                table.elapsed = prefix_sums_from_zero(&of_length(rows.checked_sub(runs)?, reader.u32s())?);
            }
            Column::Lengthenings => table.lengthenings = of_length(runs, reader.u32s())?,
            Column::Passive => table.passive = of_length(rows, reader.flags())?,
            Column::Amounts => table.amounts = read_amounts(reader, rows)?,
            Column::Properties => {
                let of_rows = read_rows(reader, rows)?;
                let names = read_texts(&self.dictionaries[0], of_rows.len(), reader)?;
                let values = read_texts(&self.dictionaries[1], of_rows.len(), reader)?;
                table.properties = Properties { rows: of_rows, names, values };
            }
            Column::Users => {
                for identities in [&mut table.identities, &mut table.reports.identities] {
                    identities.users = read_users(reader)?;
                }
            }
            Column::Senders => {
                for identities in [&mut table.identities, &mut table.reports.identities] {
                    let starts = prefix_sums(reader.u32s()?);
                    identities.senders = RunLength { values: of_length(starts.len(), reader.u64s())?, starts };
                }
            }
            Column::Reports => self.read_reports(reader, rows, &mut table.reports)?,
            Column::Overrides => table.overrides = self.read_overrides(reader, rows)?,
            Column::Text(dimension) => {
                let length = if dimension.is_per_row() { rows } else { runs };
                table.texts[dimension as usize] = read_texts(&self.dictionaries[0], length, reader)?;
            }
        }
        Some(())
    }

    fn read_reports(&self, reader: &mut Reader, row_count: usize, reports: &mut Reports) -> Option<()> {
        reports.views = read_rows(reader, row_count)?;
        reports.times = reader.u32s()?;
        for measure in &mut reports.measures {
            *measure = reader.u32s().filter(|values| values.is_empty() || values.len() == reports.times.len())?;
        }
        let orphans = reports.times.len().checked_sub(reports.views.len())?;
        reports.orphan_devices = of_length(orphans, read_devices(reader))?;
        let pages = &self.dictionaries[0];
        reports.orphan_pages = read_texts(pages, if pages.code_count() > 1 { orphans } else { 0 }, reader)?;
        Some(())
    }

    fn read_overrides(&self, reader: &mut Reader, row_count: usize) -> Option<Overrides> {
        let (repeating_rows, rows) = (read_rows(reader, row_count)?, read_rows(reader, row_count)?);
        let mut texts = Vec::new();
        for (dimension, dictionary) in self.dimensions.iter().zip(&self.dictionaries) {
            texts.push((*dimension, read_texts(dictionary, rows.len(), reader)?));
        }
        Some(Overrides { repeating_rows, rows, texts })
    }
}

fn read_dictionary(reader: &mut Reader) -> Option<Arc<Dictionary>> {
    let (ends, text) = (prefix_sums(reader.u32s()?), reader.text()?);
    let is_valid = ends.is_sorted() && ends.iter().all(|end| text.is_char_boundary(*end as usize));
    is_valid.then(|| Dictionary { shared: None, text, ends }.into())
}

fn read_dimensions(reader: &mut Reader) -> Result<Vec<Dimension>> {
    let codes = reader.u32s().ok_or_else(|| damaged(Column::Overrides))?;
    let dimension = |code: u32| Dimension::from_code(code.try_into().ok()?);
    codes.into_iter().map(dimension).collect::<Option<_>>().ok_or_else(from_another_release)
}

fn read_devices(reader: &mut Reader) -> Option<Vec<u64>> {
    let (is_new, mut devices) = (reader.flags()?, reader.u64s()?);
    if is_new.first() == Some(&false) || is_new.iter().filter(|is_new| **is_new).count() != devices.len() {
        return None;
    }
    let mut device = 0u64;
    for step in &mut devices {
        device = device.wrapping_add(*step);
        *step = device;
    }
    let mut seen = 0;
    let device_of = |is_new: bool| {
        seen += usize::from(is_new);
        devices[seen - 1]
    };
    Some(is_new.into_iter().map(device_of).collect())
}

fn read_amounts(reader: &mut Reader, row_count: usize) -> Option<Amounts> {
    let rows = read_rows(reader, row_count)?;
    let (wholes, fractions) = (of_length(rows.len(), reader.u64s())?, of_length(rows.len(), reader.u32s())?);
    let undo_zigzag = |number: u64| (number >> 1) as i64 ^ -((number & 1) as i64);
    let amount = |(whole, fraction): (u64, u32)| i128::from(undo_zigzag(whole)) * WHOLE + i128::from(fraction);
    Some(Amounts { rows, values: wholes.into_iter().zip(fractions).map(amount).collect() })
}

fn read_users(reader: &mut Reader) -> Option<RunLength<Option<User>>> {
    let starts = prefix_sums(reader.u32s()?);
    let (kinds, mut pseudonyms) = (of_length(starts.len(), reader.u32s())?, reader.u64s()?.into_iter());
    let user = |kind: u32| match kind {
        0 => Some(None),
        _ => pseudonyms.next().map(|hash| Some(User { hash, is_trusted: kind == 2 })),
    };
    Some(RunLength { starts, values: kinds.into_iter().map(user).collect::<Option<_>>()? })
}

fn read_rows(reader: &mut Reader, row_count: usize) -> Option<Vec<u32>> {
    let rows = prefix_sums(reader.u32s()?);
    (rows.is_sorted() && rows.last().is_none_or(|last| (*last as usize) < row_count)).then_some(rows)
}

fn read_texts(dictionary: &Arc<Dictionary>, length: usize, reader: &mut Reader) -> Option<TextColumn> {
    let (codes, code_count) = (of_length(length, reader.u32s())?, dictionary.code_count() as u32);
    // Unlike `any`, a fold is vectorized.
    let has_unknown_code = codes.iter().fold(false, |found, code| found | (*code >= code_count));
    (!has_unknown_code).then(|| TextColumn { dictionary: dictionary.clone(), codes })
}

fn of_length<T>(length: usize, numbers: Option<Vec<T>>) -> Option<Vec<T>> {
    numbers.filter(|numbers| numbers.len() == length)
}

fn prefix_sums_from_zero(deltas: &[u32]) -> Vec<u32> {
    prefix_sums([&[0], deltas].concat())
}

fn prefix_sums(mut numbers: Vec<u32>) -> Vec<u32> {
    let mut sum = 0u32;
    for number in &mut numbers {
        sum = sum.wrapping_add(*number);
        *number = sum;
    }
    numbers
}

fn from_another_release() -> Error {
    Error::internal("a chunk of detail was written by a later release")
}

fn damaged(column: Column) -> Error {
    Error::internal(format!("the column {} of a chunk of detail is damaged", column.name()))
}
