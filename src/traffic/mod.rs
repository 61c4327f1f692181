//! Site traffic: hits and events in; curves and top lists out.

mod action;
mod cells;
mod curves;
mod daily;
mod daily_filter;
mod dimension;
mod event_routes;
mod hit;
mod hit_routes;
#[path = "../admin/intake.rs"]
mod intake_routes;
mod page;
mod stats_routes;
mod top_query;

pub use action::{Action, MOST_PROPERTIES, amount, property, too_many_properties};
pub use cells::cell;
pub use dimension::{figure_names, ranked_names, ranked_series};
pub use event_routes::{event_routes, post_event};
pub use hit::{Hit, PageFields, intake, intake_with, read_hit};
pub use hit_routes::{get_hit, hit_routes, post_hit};
pub use intake_routes::intake_routes;
pub use page::{Fragment, PageUrl};
pub use stats_routes::stats_routes;
