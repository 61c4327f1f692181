//! Finds the columns that hold the articles and their totals, in another counter's export.

use crate::spreadsheet::Header;

const ID_NAMES: &[&str] = &["article_id", "article"];
const URL_NAMES: &[&str] = &["url", "permalink", "link", "page location", "full page url"];
const PATH_NAMES: &[&str] = &["path", "page"];
const GOOGLE_PATH_NAMES: &[&str] = &[
    "page path",
    "page path and screen class",
    "page path + query string",
    "page path + query string and screen class",
];
/// Used only if there is no column of URLs or paths.
const FALLBACK_ID_NAMES: &[&str] = &["slug", "id"];
const READER_NAMES: &[&str] =
    &["uv", "page_uv", "visitors", "unique visitors", "readers", "users", "active users", "total users"];
const PV_NAMES: &[&str] = &["pv", "page_pv", "pageviews", "screenPageViews", "hits", "count"];
/// Columns by which Plausible and Google Analytics split one page's figures over several rows.
const BREAKDOWN_NAMES: &[&str] = &["date", "hostname", "page title", "page title and screen class"];

/// What kind of value the article column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum ArticleColumn {
    Id,
    Url,
    Path,
    /// Plausible's column `name`. It holds a path in `pages.csv`, but a browser or a country in Plausible's other
    /// files.
    Name,
}

pub struct Columns {
    pub article: usize,
    pub kind: ArticleColumn,
    /// The columns of readers (`views`) and of page views (`pv`). At least one is set.
    pub views: Option<usize>,
    pub pv: Option<usize>,
    /// Whether this is the `Counter` table of Waline or LeanCloud, whose `time` means "times viewed".
    pub is_counter_table: bool,
    /// Rows of one page are added up if they differ in one of these columns.
    pub breakdown: Vec<usize>,
}

impl Columns {
    /// Call this only with a header for which [`missing`] is empty.
    pub fn find(header: &Header) -> anyhow::Result<Self> {
        let (article, kind) = article_column(header).expect("the header lacks no column");
        let (views, pv) = number_columns(header);
        let is_counter_table = views.is_none() && pv.is_none();
        let pv = if is_counter_table { times_viewed(header) } else { pv };
        header.ensure_unique([Some(article), views, pv].into_iter().flatten())?;

        // Only the rows of Plausible and Google Analytics are added up.
        // In any other file, one page under two dates may be two snapshots of the same running total.
        let is_plausible_export =
            header.find(&["page"]) == Some(article) && header.find(&["visits", "hostname"]).is_some();
        let mut breakdown = Vec::new();
        if is_plausible_export || header.find(GOOGLE_PATH_NAMES) == Some(article) {
            breakdown.extend(BREAKDOWN_NAMES.iter().filter_map(|name| header.find(&[name])));
        }
        Ok(Self { article, kind, views, pv, is_counter_table, breakdown })
    }

    /// Tells the user how each column was read, because tools have many names for the same figure.
    pub fn describe(&self, header: &Header) -> String {
        let roles = [(Some(self.article), "the article"), (self.views, "views"), (self.pv, "pv")];
        let (mut read, mut unused) = (Vec::new(), Vec::new());
        for (column, name) in header.names().iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            match roles.iter().find(|(position, _)| *position == Some(column)) {
                Some((_, role)) => read.push(format!("{name:?} as {role}")),
                None => unused.push(format!("{name:?}")),
            }
        }
        let unused =
            if unused.is_empty() { String::new() } else { format!(", and left out {:.300}", unused.join(", ")) };
        format!("read {}{unused}", read.join(", "))
    }
}

/// The required columns that a header lacks.
pub fn missing(header: &Header) -> Vec<String> {
    let mut missing = Vec::new();
    if article_column(header).is_none() {
        missing.push("article_id".to_owned());
    }
    if number_columns(header) == (None, None) && times_viewed(header).is_none() {
        missing.push("views".to_owned());
    }
    missing
}

fn article_column(header: &Header) -> Option<(usize, ArticleColumn)> {
    let find = |names, kind| Some((header.find(names)?, kind));
    let is_plausible_pages = || header.find(&["pageviews", "time_on_page"]).is_some();
    find(ID_NAMES, ArticleColumn::Id)
        .or_else(|| find(URL_NAMES, ArticleColumn::Url))
        .or_else(|| find(PATH_NAMES, ArticleColumn::Path))
        .or_else(|| find(GOOGLE_PATH_NAMES, ArticleColumn::Path))
        .or_else(|| find(FALLBACK_ID_NAMES, ArticleColumn::Id))
        .or_else(|| find(&["name"], ArticleColumn::Name).filter(|_| is_plausible_pages()))
}

/// The columns of `views` and of `pv`. In hitmeter, `views` counts readers. But if a file has another column of readers
/// and no column of page views, its "views" are page views.
fn number_columns(header: &Header) -> (Option<usize>, Option<usize>) {
    match [&["views"], READER_NAMES, PV_NAMES].map(|names| header.find(names)) {
        [views @ Some(_), readers @ Some(_), None] => (readers, views),
        [views, readers, pv] => (views.or(readers), pv),
    }
}

/// The column `time` of a Waline or LeanCloud `Counter` table.
fn times_viewed(header: &Header) -> Option<usize> {
    header.find(&["url"]).and(header.find(&["time"]))
}
