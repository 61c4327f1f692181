//! Sparse columns for builders: a column may end before the last row, and a missing value is zero.

/// A zero past the end is not stored, so a column of zeros takes no memory.
pub fn set_at<T: Copy + Default + PartialEq>(column: &mut Vec<T>, position: usize, value: T) {
    if let Some(existing) = column.get_mut(position) {
        *existing = value;
    } else if value != T::default() {
        column.resize(position, T::default());
        column.push(value);
    }
}

/// Appends `values` from `position` on.
pub fn extend_at<T: Copy + Default>(column: &mut Vec<T>, position: usize, values: Option<&[T]>) {
    if let Some(values) = values {
        column.resize(position, T::default());
        column.extend(values);
    }
}

/// The values at the positions in `order`, or an empty column if all of them are zero.
pub fn in_order<T: Copy + Default + PartialEq>(column: &[T], order: &[u32]) -> Vec<T> {
    let value_at = |position: &u32| column.get(*position as usize).copied().unwrap_or_default();
    if column.is_empty() || order.iter().all(|position| value_at(position) == T::default()) {
        return Vec::new();
    }
    order.iter().map(value_at).collect()
}
