//! Article views: an imported base, plus each day's distinct readers.

mod admin;
mod aliases;
mod badge;
mod cache;
mod feature;
mod list;
mod popular;
mod rankings;
pub mod totals;
mod view;
mod view_routes;

pub use self::admin::{ArticleBase, admin_routes, merge, set_bases};
pub use self::badge::{badge_routes, get_badge, wants_count};
use self::cache::RunningTotals;
pub use self::feature::NEW_ARTICLES;
pub use self::list::{CsvChunks, list_routes};
pub use self::popular::popular_routes;
use self::rankings::Rankings;
use self::totals::TotalsState;
pub use self::view::{article_id, article_of_page, read_view};
pub use self::view_routes::{get_view, post_view, view_routes};

pub struct ArticlesFeature {
    running: RunningTotals,
    totals: TotalsState,
    rankings: Rankings,
}

impl ArticlesFeature {
    /// `cache_bytes` bounds the memory of running totals.
    pub fn new(cache_bytes: u64) -> Self {
        Self { running: RunningTotals::new(cache_bytes), totals: TotalsState::default(), rankings: Rankings::default() }
    }
}
