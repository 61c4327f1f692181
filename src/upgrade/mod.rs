//! Converts what earlier releases have stored.

mod spelling;

pub use self::spelling::{current_name, update_stored_names};
