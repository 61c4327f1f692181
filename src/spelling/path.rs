//! Pages and articles. busuanzi and the tracker make an article's id of its page's path, so both
//! follow the same rules.

use std::borrow::Cow;

use super::session::without_sessions;
use super::{composed, with_plain_escapes};
use crate::text;

const PAGE_BYTES: usize = 1024;
pub const ARTICLE_BYTES: usize = 512;

/// `name` starts with a slash, and may have kept parameters and a route.
pub fn page(name: String) -> String {
    let mut name = respelt(&name).unwrap_or(name);
    name.truncate(name.floor_char_boundary(PAGE_BYTES));
    name
}

/// An id without its outer slashes. One that is all slashes is the home page, `/`.
pub fn article(id: &str) -> Cow<'_, str> {
    let id = without_outer_slashes(id);
    match respelt(id) {
        Some(name) => Cow::Owned(without_outer_slashes(&name).to_owned()),
        None => Cow::Borrowed(id),
    }
}

/// As much of a name as an article's id has room for.
pub fn cut_article(name: &str) -> &str {
    without_outer_slashes(text::cut(without_outer_slashes(name), ARTICLE_BYTES))
}

/// The folder that a path's `index.html` stands for.
pub fn without_index(path: &str) -> &str {
    let folder = ["index.html", "index.htm"].iter().find_map(|index| path.strip_suffix(index));
    folder.filter(|folder| folder.is_empty() || folder.ends_with('/')).unwrap_or(path)
}

fn without_outer_slashes(id: &str) -> &str {
    Some(id.trim_matches('/')).filter(|inner| !inner.is_empty()).unwrap_or("/")
}

/// `None` for a name that needs no change, as nearly all do.
fn respelt(name: &str) -> Option<String> {
    let mut name = composed(name);
    if let Some(shorter) = without_session_ids(&name) {
        name = Cow::Owned(shorter);
    }
    if let Some(changed) = with_plain_escapes(&name) {
        return Some(changed);
    }
    match name {
        Cow::Owned(changed) => Some(changed),
        Cow::Borrowed(_) => None,
    }
}

fn without_session_ids(name: &str) -> Option<String> {
    if !name.bytes().any(|byte| byte == b';' || byte == b'(') {
        return None;
    }
    let (path, rest) = name.split_at(name.find(['?', '#']).unwrap_or(name.len()));
    let shorter = without_sessions(path)?;
    // The id may have hidden a final slash or `index.html`.
    let folder = without_index(&shorter).trim_end_matches('/');
    let root = if folder.is_empty() && path.starts_with('/') { "/" } else { "" };
    Some([root, folder, rest].concat())
}
