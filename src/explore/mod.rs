//! Queries and funnels: any metric by any dimensions. They are exact where a range has detail. Where it has none,
//! a query that allows estimates is answered from the tallies.
//!
//! ```text
//! Query -> Source -+-> detail:  for each partition: Selection -> GroupIndex -> Groups --+--> Answer
//!                  |                                     \-> VisitorLog -> DistinctSet   |
//!                  +-> tallies: Estimate -> a read of `traffic` ------------------------+
//! ```

mod aggregation;
mod answer;
mod capabilities;
mod dimension;
mod dimension_column;
mod distinct_set;
mod estimate;
mod exact;
mod filter;
mod filter_parameters;
mod funnel;
mod goal_matches;
mod group_index;
mod groups;
mod metric;
mod precision;
mod query;
mod routes;
mod scan;
mod selection;
mod sources;
mod timeline;
mod visitor_log;

pub use self::routes::routes;
