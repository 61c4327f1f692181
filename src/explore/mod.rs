//! Questions about detail: any metric by any dimensions, and funnels. Every answer is exact.
//!
//! ```text
//! routes -> Query -> passes -> for each partition: Selection -> scan -> Groups -> answer
//!                                                            \-> Notes, from which distinct visitors are counted
//! ```

mod answer;
mod facet;
mod filter;
mod funnel;
mod groups;
mod labels;
mod metric;
mod notes;
mod parameters;
mod passes;
mod query;
mod reached;
mod returns;
mod routes;
mod scan;
mod selection;
mod sorter;
mod sources;
mod timeline;

pub use self::routes::routes;
