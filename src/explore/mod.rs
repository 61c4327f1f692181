//! Questions about detail: any metric by any dimensions, and funnels. Every answer is exact.
//!
//! ```text
//! routes -> Query -> passes -> for each partition: Selection -> scan -> Groups -> answer
//!                                                            \-> Notes, from which distinct visitors are counted
//! ```

mod aggregation;
mod answer;
mod dimension;
mod dimension_column;
mod distinct_set;
mod filter;
mod filter_parameters;
mod funnel;
mod goal_matches;
mod group_index;
mod groups;
mod metric;
mod query;
mod routes;
mod scan;
mod selection;
mod sources;
mod timeline;
mod visitor_log;

pub use self::routes::routes;
