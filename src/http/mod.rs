//! What every route shares: the listener, the router, who is calling, and what they sent.

mod call;
mod client;
pub mod csv;
mod examples;
mod fields;
mod forwarded;
mod gate;
mod items;
mod listener;
pub mod openapi;
mod operations;
mod parameters;
mod rate_limit;
mod router;

pub use call::{Call, Need};
pub use client::{TrustedProxies, network_of};
pub use fields::{Field, Fields, percent_decoded};
pub use forwarded::parse_address;
pub use gate::Gate;
pub use items::Items;
pub use listener::serve;
pub use router::Routes;
