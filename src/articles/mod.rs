//! Article views: an imported base, plus each day's distinct readers.

mod access;
mod admin;
mod badge;
mod list;
mod popular;
mod view;
mod view_routes;

pub use admin::{ArticleBase, admin_routes, merge, set_bases};
pub use badge::{badge_routes, get_badge, wants_count};
pub use list::{CsvChunks, list_routes};
pub use popular::popular_routes;
pub use view::{article_id, article_of_page, read_view};
pub use view_routes::{get_view, post_view, view_routes};
