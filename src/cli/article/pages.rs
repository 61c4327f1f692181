//! Converts the id, URL or path in an export's row to an article id.
//!
//! A URL is refused if the conversion would drop a part that may tell two pages apart.

use super::columns::ArticleColumn;
use crate::articles::{article_id, article_of_page};
use crate::catalog::sites::Settings;
use crate::http::query_pairs;
use crate::traffic::PageUrl;

/// Query parameters that track how a reader arrived, and so never tell pages apart. The same holds for names that start
/// with one of [`TRACKING_PREFIXES`] or end in `clid`.
const TRACKING_PARAMETERS: &str = "
    ref source src from via spm share shared si igsh igshid amp gbraid wbraid msclkid srsltid epik mkt_tok _ga _gl _
    isappinstalled nsukey scene share_token replytocom phpsessid jsessionid sessionid";
const TRACKING_PREFIXES: [&str; 8] = ["utm_", "mtm_", "pk_", "mc_", "gad_", "hsa_", "_hs", "__hs"];

pub struct ArticleResolver<'a> {
    settings: &'a Settings,
    /// From `--ignore-param`.
    ignored_params: &'a [String],
}

impl<'a> ArticleResolver<'a> {
    pub fn new(settings: &'a Settings, ignored_params: &'a [String]) -> Self {
        Self { settings, ignored_params }
    }

    pub fn article(&self, cell: &str, kind: ArticleColumn) -> Result<String, String> {
        let is_page = cell.starts_with('/') || cell.contains("://");
        if cell.is_empty() || (kind == ArticleColumn::Id && !is_page) {
            return article_id(cell).map(String::from).map_err(|error| error.message);
        }
        if kind == ArticleColumn::Name && !is_page {
            return Err(format!("{cell:?} is not a page's path; of Plausible's files, import pages.csv"));
        }
        let (start, path) = cell.split_at(cell.find('/').unwrap_or(cell.len()));
        let is_host =
            self.settings.has_host(start) || (kind == ArticleColumn::Url && start.contains('.') && !path.is_empty());
        let article = self.article_of_url(if is_host && !is_page { path } else { cell });
        self.check_nothing_is_lost(cell, &article)?;
        Ok(article)
    }

    /// The article that busuanzi counts for a URL or a path.
    pub fn article_of_url(&self, url: &str) -> String {
        String::from(article_of_page(&PageUrl::parse(url).page(self.settings)))
    }

    /// Fails if the URL has a hash route or a query parameter that the article id leaves out, and that may identify the
    /// page.
    fn check_nothing_is_lost(&self, url: &str, article: &str) -> Result<(), String> {
        let (before_fragment, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (route, route_query) = fragment.split_once('?').unwrap_or((fragment, ""));
        let is_route = route.starts_with(['/', '!']);
        if is_route && !self.settings.hash_routes && !route.trim_matches(['/', '!']).is_empty() {
            return Err(format!("{url:?} would count for {article:?}; set the site's `hash_routes` first"));
        }

        let query = before_fragment.split_once('?').map_or("", |(_, query)| query);
        let parameters = query_pairs(query).chain(query_pairs(if is_route { route_query } else { "" }));
        let is_accounted_for = |name: &str| {
            self.settings.keep_params.iter().chain(self.ignored_params).any(|known| known == name)
                || is_tracking_parameter(&name.to_lowercase())
        };
        match parameters.map(|(name, _)| name).find(|name| !is_accounted_for(name)) {
            Some(name) => Err(format!(
                "{url:?} would count for {article:?}; add {name:?} to the site's `keep_params` first, \
                 or give --ignore-param {name:?}"
            )),
            None => Ok(()),
        }
    }
}

fn is_tracking_parameter(name: &str) -> bool {
    name.ends_with("clid")
        || TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || TRACKING_PARAMETERS.split_whitespace().any(|known| known == name)
}
