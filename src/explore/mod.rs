//! Queries and funnels: any metric by any dimensions, computed from detail.
//!
//! ```text
//! routes -> Query -> aggregate -> for each partition: Selection -> GroupIndex -> Groups -> answer
//!                                                                  \-> VisitorLog -> DistinctSet
//! ```

mod aggregation;
mod dimension;
mod dimension_column;
mod distinct_set;
mod exact;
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
