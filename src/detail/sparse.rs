//! Columns that are being built, and that may end early: a missing value is zero.

/// A zero is left out, so a column that has nothing else takes no memory.
pub fn set_at<T: Copy + Default + PartialEq>(column: &mut Vec<T>, position: usize, value: T) {
    if let Some(existing) = column.get_mut(position) {
        *existing = value;
    } else if value != T::default() {
        column.resize(position, T::default());
        column.push(value);
    }
}

pub fn extend_at<T: Copy + Default>(column: &mut Vec<T>, position: usize, values: Option<&[T]>) {
    if let Some(values) = values {
        column.resize(position, T::default());
        column.extend(values);
    }
}

/// Gives an empty column in place of one that is all zeros.
pub fn in_order<T: Copy + Default + PartialEq>(column: &[T], order: &[u32]) -> Vec<T> {
    let value_at = |position: &u32| column.get(*position as usize).copied().unwrap_or_default();
    if column.is_empty() || order.iter().all(|position| value_at(position) == T::default()) {
        return Vec::new();
    }
    order.iter().map(value_at).collect()
}
