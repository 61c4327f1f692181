//! Site traffic: hits in; curves and top lists out.

mod curves;
mod dimension;
mod hit;
mod hit_routes;
mod intake_routes;
mod page;
mod stats_routes;

pub use hit::{Hit, read_hit};
pub use hit_routes::{hit_routes, post_hit};
pub use intake_routes::intake_routes;
pub use page::PageUrl;
pub use stats_routes::stats_routes;
