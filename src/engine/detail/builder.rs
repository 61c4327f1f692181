//! From rows in any order to a [`Table`]. This is the one place where visits are cut.
//!
//! What belongs to a visit is kept only for its first row. No answer loses by that: rows are only
//! ever added, so one that is not the first of a visit never becomes it.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::table::{Properties, weight_of};
use super::{Cell, Dictionary, Table, Texts};
use crate::engine::{Dimension, Record};

/// A longer pause ends a visit.
const LONGEST_PAUSE_MILLIS: u32 = 30 * 60 * 1000;

/// Rows of equal visitor and time stay in the order in which they are added.
#[derive(Default)]
pub struct Builder {
    places: Vec<Place>,
    /// This and the columns of text may end before the last row.
    amounts: Vec<i64>,
    texts: [TextsBuilder; Dimension::ALL.len()],
    property_rows: Vec<u32>,
    property_names: TextsBuilder,
    property_values: TextsBuilder,
}

/// Its fields are in the order by which rows are sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    visitor: u64,
    time: u32,
    row: u32,
}

#[derive(Default)]
struct TextsBuilder {
    values: IndexSet<Box<str>, foldhash::fast::RandomState>,
    text_bytes: usize,
    codes: Vec<u32>,
}

impl Builder {
    pub fn add_record(&mut self, pseudonym: u64, time: u32, record: &Record) {
        let row = self.places.len();
        self.places.push(Place { visitor: pseudonym, time, row: row as u32 });
        set_at(&mut self.amounts, row, record.amount.unwrap_or(0));
        for value in &record.values {
            self.texts[value.dimension as usize].set(row, &value.text);
        }
        for property in &record.properties {
            self.property_names.set(self.property_rows.len(), &property.name);
            self.property_values.set(self.property_rows.len(), &property.text);
            self.property_rows.push(row as u32);
        }
    }

    /// Adds the table's rows of this cell. It must have its visitors and times.
    pub fn add_table(&mut self, table: &Table, cell: Cell) {
        let visits = table.visits_in(cell);
        if visits.is_empty() {
            return;
        }
        let rows = table.rows_of(visits.start).start..table.rows_of(visits.end - 1).end;
        let first_new_row = self.places.len();
        let own_row = |row: usize| first_new_row + row - rows.start;
        for visit in visits.clone() {
            let visitor = table.visitors[visit];
            let place = |row: usize| Place { visitor, time: table.time(visit, row), row: own_row(row) as u32 };
            self.places.extend(table.rows_of(visit).map(place));
        }
        if let Some(amounts) = table.amounts.get(rows.clone()) {
            self.amounts.resize(first_new_row, 0);
            self.amounts.extend(amounts);
        }
        for dimension in Dimension::ALL {
            let (own, texts) = (&mut self.texts[dimension as usize], table.texts(dimension));
            if dimension.is_of_a_row() {
                own.copy(texts, rows.clone(), own_row);
            } else {
                own.copy(texts, visits.clone(), |visit| own_row(table.rows_of(visit).start));
            }
        }

        let properties = &table.properties;
        let positions = properties.positions_of(rows.clone());
        let first_new_position = self.property_rows.len();
        let own_position = |position: usize| first_new_position + position - positions.start;
        self.property_names.copy(&properties.names, positions.clone(), own_position);
        self.property_values.copy(&properties.values, positions.clone(), own_position);
        self.property_rows.extend(properties.rows[positions].iter().map(|row| own_row(*row as usize) as u32));
    }

    pub fn weight(&self) -> i64 {
        let all_texts = self.texts.iter().chain([&self.property_names, &self.property_values]);
        weight_of(self.places.len(), self.property_rows.len(), all_texts.map(|texts| texts.text_bytes).sum())
    }

    pub fn finish(mut self) -> Table {
        // This sort takes runs that are in order as they are, and each added table is one.
        self.places.sort();
        let mut table = Table { elapsed: vec![0], ..Table::default() };
        let (mut visit_order, mut first_row, mut elapsed) = (Vec::new(), 0, 0u32);
        let is_same_visit = |a: &Place, b: &Place| a.visitor == b.visitor && b.time - a.time <= LONGEST_PAUSE_MILLIS;
        for visit in self.places.chunk_by(is_same_visit) {
            table.first_rows.push(first_row);
            table.visitors.push(visit[0].visitor);
            table.starts.push(visit[0].time);
            for pair in visit.windows(2) {
                elapsed = elapsed.wrapping_add(pair[1].time - pair[0].time);
                table.elapsed.push(elapsed);
            }
            visit_order.push(visit[0].row);
            first_row += visit.len() as u32;
        }
        table.first_rows.push(first_row);

        let row_order: Vec<u32> = self.places.iter().map(|place| place.row).collect();
        table.amounts = in_order(&self.amounts, &row_order);
        for dimension in Dimension::ALL {
            let order = if dimension.is_of_a_row() { &row_order } else { &visit_order };
            table.texts[dimension as usize] = self.texts[dimension as usize].finish(order);
        }
        table.properties = self.properties_in(&row_order);
        table
    }

    fn properties_in(&self, row_order: &[u32]) -> Properties {
        if self.property_rows.is_empty() {
            return Properties::default();
        }
        let (mut rows, mut order) = (Vec::new(), Vec::new());
        for (new_row, old_row) in (0..).zip(row_order) {
            let mut position = self.property_rows.partition_point(|row| row < old_row);
            while self.property_rows.get(position) == Some(old_row) {
                rows.push(new_row);
                order.push(position as u32);
                position += 1;
            }
        }
        Properties { rows, names: self.property_names.finish(&order), values: self.property_values.finish(&order) }
    }
}

impl TextsBuilder {
    fn code_of(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let index = self.values.get_index_of(text).unwrap_or_else(|| {
            self.text_bytes += text.len();
            self.values.insert_full(text.into()).0
        });
        index as u32 + 1
    }

    fn set(&mut self, position: usize, text: &str) {
        let code = self.code_of(text);
        set_at(&mut self.codes, position, code);
    }

    fn copy(&mut self, from: &Texts, positions: std::ops::Range<usize>, own_position: impl Fn(usize) -> usize) {
        if from.codes.is_empty() {
            return;
        }
        let mut own_codes: Vec<Option<u32>> = vec![None; from.dictionary.code_count()];
        for position in positions {
            let code = from.codes[position];
            let own_code = *own_codes[code as usize].get_or_insert_with(|| self.code_of(from.dictionary.value(code)));
            set_at(&mut self.codes, own_position(position), own_code);
        }
    }

    /// Leaves out the values that are no longer used, and gives the commonest ones the lowest codes,
    /// which compress best.
    fn finish(&self, order: &[u32]) -> Texts {
        let old_codes = in_order(&self.codes, order);
        let mut uses = vec![0u32; self.values.len() + 1];
        for code in &old_codes {
            uses[*code as usize] += 1;
        }
        let mut used: Vec<usize> = (1..uses.len()).filter(|code| uses[*code] > 0).collect();
        used.sort_unstable_by_key(|code| (Reverse(uses[*code]), &self.values[code - 1]));

        let mut dictionary = Dictionary::default();
        let mut new_codes = vec![0; uses.len()];
        for old_code in used {
            new_codes[old_code] = dictionary.push(&self.values[old_code - 1]);
        }
        Texts { dictionary: dictionary.into(), codes: old_codes.iter().map(|code| new_codes[*code as usize]).collect() }
    }
}

/// A zero is left out, so a column that has nothing else takes no memory.
fn set_at<T: Copy + Default + PartialEq>(column: &mut Vec<T>, position: usize, value: T) {
    if value != T::default() {
        column.resize(position, T::default());
        column.push(value);
    }
}

/// Gives an empty column in place of one that is all zeros.
fn in_order<T: Copy + Default + PartialEq>(column: &[T], order: &[u32]) -> Vec<T> {
    let value_at = |position: &u32| column.get(*position as usize).copied().unwrap_or_default();
    if column.is_empty() || order.iter().all(|position| value_at(position) == T::default()) {
        return Vec::new();
    }
    order.iter().map(value_at).collect()
}
