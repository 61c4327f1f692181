//! Article views: an imported base, plus each day's distinct readers.

mod admin;
mod badge;
mod view;
mod view_routes;

pub use admin::{ArticleBase, admin_routes, set_bases};
pub use view::{article_id, article_of_page, read_view};
pub use view_routes::{get_view, post_view, view_routes};
