//! What every route shares: who is calling, and what they sent. It knows no route.

mod app;
mod body;
mod call;
mod client;
pub mod csv;
mod fields;
mod forwarded;
mod gate;
mod items;
pub mod openapi;
pub mod paging;
mod parameters;
mod rate_limit;

pub use app::App;
pub use call::{Call, Need};
pub use client::{TrustedProxies, network_of};
pub use fields::{Field, Fields, percent_decoded};
pub use forwarded::parse_address;
pub use gate::{Gate, GateSettings, presents_key};
pub use items::Items;
pub use parameters::Definitions;

pub type Routes = utoipa_axum::router::OpenApiRouter<std::sync::Arc<App>>;
