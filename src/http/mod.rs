//! What every route shares: the listener, the router, who is calling, and what they sent.

mod call;
mod client;
pub mod csv;
mod fields;
mod forwarded;
mod gate;
mod items;
pub mod openapi;
mod parameters;
mod rate_limit;

pub use call::{Call, Need};
pub use client::{TrustedProxies, network_of};
pub use fields::{Field, Fields, percent_decoded};
pub use forwarded::parse_address;
pub use gate::Gate;
pub use items::Items;

pub type Routes = utoipa_axum::router::OpenApiRouter<std::sync::Arc<crate::server::App>>;
