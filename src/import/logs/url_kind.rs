//! Guesses from a request's URL whether it asks for a page, a file or data.

use std::borrow::Cow;
use std::sync::LazyLock;

/// Extensions of assets and downloads. A list of page extensions would not work, because it would miss pages such as
/// `/releases/1.2` and `/people/ann.lee`.
const FILE_EXTENSIONS: &str = "
    css js mjs map json xml xsl rss atom rdf txt wasm webmanifest axd
    png jpg jpeg gif webp avif heic svg svgz ico bmp tif tiff cur woff woff2 ttf otf eot
    mp3 mp4 m4a m4v m4s m3u8 ts mpd ogg ogv opus wav flac webm mov avi mkv flv swf vtt
    pdf doc docx xls xlsx ppt pptx odt ods csv epub
    zip gz tgz bz2 xz zst 7z rar tar jar gem whl deb rpm apk dmg exe msi iso bin";

/// Folders that frameworks, blog engines and hosting services reserve. They match at any depth.
const FRAMEWORK_FOLDERS: &str = "
    _next _nuxt _ipx _i18n __nuxt_island _app _astro _server-islands _gatsby _serverFn _blazor _framework
    _vercel .netlify .ghost cdn-cgi @vite sockjs-node wp-json wp-content wp-includes";

/// Routes that the same programs reserve. They match a path's last segment.
const FRAMEWORK_ROUTES: &str = "
    _image __manifest __webpack_hmr _blazor wp-json admin-ajax.php wp-cron.php xmlrpc.php load-scripts.php
    load-styles.php wp-feed.php wp-rss.php wp-rss2.php wp-atom.php feed.php rss.php atom.php";

/// Query parameters that make a page's URL return data instead of the page.
const DATA_PARAMETERS: [&str; 8] =
    ["_rsc", "__nextDataReq", "_data", "_routes", "x-sveltekit-invalidated", "rest_route", "wc-ajax", "EIO"];
const FEED_PARAMETERS: [&str; 5] = ["feed", "flav", "format", "alt", "output"];
const FEED_FORMATS: [&str; 7] = ["rss", "rss2", "rss20", "atom", "rdf", "feed", "json"];

/// Folders whose entries are topics. For example, `/tags/rss` is a page about feeds, not a feed.
const TOPIC_FOLDERS: [&str; 9] = ["tag", "tags", "category", "categories", "topic", "topics", "wiki", "docs", "posts"];
/// Under `/api/`, these segments mark documentation pages.
const DOCS_WORDS: [&str; 9] =
    ["doc", "docs", "documentation", "reference", "guide", "guides", "overview", "introduction", "getting-started"];

static EXTENSIONS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| FILE_EXTENSIONS.split_whitespace().collect());
static FOLDERS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| FRAMEWORK_FOLDERS.split_whitespace().collect());
static ROUTES: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| FRAMEWORK_ROUTES.split_whitespace().collect());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UrlKind {
    Page,
    /// A script, an image, a download or the like.
    File,
    /// Data that a framework or a blog engine fetches for a page.
    Data,
    /// Looks like an API route or a feed, but could also be a page.
    LikelyData,
}

impl UrlKind {
    /// `target` is a path with its query, or a full URL.
    pub fn of(target: &str) -> Self {
        let target = target.split('#').next().unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = without_path_parameters(without_origin(path));
        let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        if path.starts_with("/.well-known/") || extension.is_some_and(|extension| EXTENSIONS.contains(&*extension)) {
            return Self::File;
        }

        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let mut parameters = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        // ASP.NET's bundles of scripts and styles have no extension.
        let is_bundle = matches!(segments[..], ["bundles" | "Content", _, ..]) && query.starts_with("v=");
        if is_bundle
            || is_framework_path(&segments)
            || parameters.clone().any(|(name, _)| DATA_PARAMETERS.contains(&name))
        {
            Self::Data
        } else if parameters.any(asks_for_feed) || is_feed(&segments) || is_api_route(&segments, &path, query) {
            Self::LikelyData
        } else {
            Self::Page
        }
    }
}

fn without_origin(url: &str) -> &str {
    match url.split_once("://") {
        Some((_, rest)) if !url.starts_with('/') => rest.find('/').map_or("/", |start| &rest[start..]),
        _ => url,
    }
}

/// Removes `;` parameters, which any segment may have, as in `/shop;jsessionid=1A2B/style.css`.
fn without_path_parameters(path: &str) -> Cow<'_, str> {
    if !path.contains(';') {
        return path.into();
    }
    let segments: Vec<&str> = path.split('/').map(|segment| segment.split(';').next().unwrap_or_default()).collect();
    segments.join("/").into()
}

fn is_framework_path(segments: &[&str]) -> bool {
    let Some((last, folders)) = segments.split_last() else { return false };
    // React Router adds `.data` to a page's path, but `/torch.utils.data` is a page.
    let is_page_data = last.split_once('.').is_some_and(|(_, extension)| ["data", "rsc"].contains(&extension));
    let is_ghost_api = segments.windows(2).any(|pair| matches!(pair, ["ghost" | "members", "api"]));
    is_page_data || is_ghost_api || ROUTES.contains(last) || folders.iter().any(|folder| FOLDERS.contains(folder))
}

fn asks_for_feed((name, value): (&str, &str)) -> bool {
    FEED_PARAMETERS.contains(&name) && FEED_FORMATS.contains(&value.trim_start_matches("comments-"))
}

fn is_feed(segments: &[&str]) -> bool {
    match segments {
        [.., folder, _] if TOPIC_FOLDERS.contains(folder) && segments[0] != "feeds" => false,
        ["atom"] | [.., "feed" | "rss"] | ["feeds", .., "default"] => true,
        [.., "feed", format] => FEED_FORMATS.contains(format),
        _ => false,
    }
}

/// Whether the path looks like an API call. Paths under `/api/` do, unless they look like documentation: they end in
/// `.html`, have one of [`DOCS_WORDS`], or end in a slash and do not start with a version.
fn is_api_route(segments: &[&str], path: &str, query: &str) -> bool {
    let route = match segments {
        ["graphql"] | ["trpc", _] => return true,
        ["api"] => return !query.is_empty() && !query.starts_with("utm_"),
        ["api", route @ ..] => route,
        _ => return false,
    };
    let is_version = |segment: &str| segment.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_docs = path.ends_with(".html")
        || path.ends_with(".htm")
        || route.iter().take(2).any(|segment| DOCS_WORDS.contains(segment))
        || (path.ends_with('/') && !is_version(route[0]));
    !is_docs
}

#[cfg(test)]
mod tests {
    use super::UrlKind;

    #[track_caller]
    fn assert_all(expected: UrlKind, targets: &str) {
        for target in targets.split_whitespace() {
            assert_eq!(UrlKind::of(target), expected, "{target}");
        }
    }

    #[test]
    fn a_path_is_a_page_unless_its_ending_says_otherwise() {
        assert_all(UrlKind::Page, "/ /a.html /a.php?image=b.png /releases/1.2 /tags/node.js/ http://example.zip");
        assert_all(
            UrlKind::File,
            "/WebResource.axd?d=a /a.css?v=2 /IMG_1.JPG /robots.txt /a.js;jsessionid=1 /.well-known/acme-challenge/a",
        );
        assert_all(
            UrlKind::File,
            "/page-data/a/page-data.json /a/__data.json /a/_payload.json /index.xml /a;b=1/c.css",
        );
    }

    #[test]
    fn what_frameworks_and_blog_engines_fetch_is_no_page() {
        assert_all(
            UrlKind::Data,
            "/bundles/jquery?v=a /Content/css?v=a /a?_rsc=1x /a?b=1&_rsc /_next/image?url=%2Fa.png /shop/_next/webpack-hmr /_ipx/w_64/a /_image?href=a
             /_server-islands/Cart /a?_data=routes%2Fa /a.data /_root.data /__manifest?p=/a /wp-json/ /?rest_route=/a
             /blog/wp-json/wp/v2/posts /wp-admin/admin-ajax.php?action=a /wp-cron.php?doing_wp_cron=1 /?wc-ajax=a
             /.ghost/analytics/a /ghost/api/content/posts/ /members/api/member/ /socket.io/?EIO=4 https://example.com/_next/image",
        );
        assert_all(
            UrlKind::LikelyData,
            "/api/me /api/auth/session /api/v1/users/ /api?action=a /graphql?query=a /feed /feed/ /a/feed/atom/ /rss/
             /tag/rust/rss/ /comments/feed/ /feeds/posts/default /?feed=rss2 /?feed=comments-rss2 /a?flav=atom",
        );
    }

    #[test]
    fn pages_that_only_look_like_those_are_pages() {
        assert_all(
            UrlKind::Page,
            "/api /api/ /api/users.html /api/users/ /api/docs /api/v2/reference/users /docs/api/users /apiary
             /bundles/starter /feedback /feed/cats /feeding /tags/rss/ /wiki/feed /blog/atom /a?utm_medium=feed /a?format=print
             /docs/_app /next/steps /torch.utils.data /a?data=1 /a?q=_rsc /a?doing_wp_cron=1 /ghost/ /posts/graphql",
        );
    }
}
