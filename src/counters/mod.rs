//! Exact counts per set of labels, per window of event time.

mod admin;
mod count;
mod file;
mod labels;
mod own_key;
mod query;
mod query_routes;
mod record;

pub use admin::{admin_routes, erase};
pub use count::count_routes;
pub use file::{FileAnswer, MOST_PARTS, explain};
pub use labels::{decode as labels_of_key, filter as label_filter};
pub use own_key::own_key_routes;
pub use query_routes::query_routes;
pub use record::{Record, Role};
