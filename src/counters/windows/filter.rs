//! Filters a counter's keys by their labels.

use sqlx::{Postgres, QueryBuilder};

/// Ends each label's value in a key.
pub const END: char = '\u{1}';
/// The character after [`END`]. Within a value it escapes both `END` and itself.
pub const ESCAPE: char = '\u{2}';

/// For each of a counter's labels, the encoded values to keep. An empty list keeps every value.
pub struct LabelFilter(pub Vec<Vec<String>>);

impl LabelFilter {
    pub fn keeps_all(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    /// The prefix that all matching keys share.
    pub(super) fn prefix(&self) -> String {
        let leading = self.0.iter().take_while(|values| values.len() == 1);
        leading.map(|values| format!("{}{END}", values[0])).collect()
    }

    /// Adds the condition by which the index finds the keys with that prefix.
    pub(super) fn push_key_range(&self, sql: &mut QueryBuilder<Postgres>) {
        let prefix = self.prefix();
        if let Some(stem) = prefix.strip_suffix(END) {
            sql.push(" AND key >= ").push_bind(&prefix).push(" AND key < ").push_bind(format!("{stem}{ESCAPE}"));
        }
    }

    pub(super) fn push_conditions(&self, sql: &mut QueryBuilder<Postgres>) {
        for (position, values) in self.0.iter().enumerate().filter(|(_, values)| !values.is_empty()) {
            sql.push(format!(" AND {} = ANY(", label_at(position))).push_bind(values).push(")");
        }
    }
}

/// SQL for one encoded label of `key`.
pub(super) fn label_at(position: usize) -> String {
    format!("split_part(key, chr(1), {})", position + 1)
}
