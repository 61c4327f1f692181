//! Whether a pattern in a site's settings can match any of the names that the site gives its pages.

use crate::error::{Error, Result};
use crate::normalize::page_from_input;
use crate::text::truncate;

#[derive(Clone, Copy)]
pub(super) struct PageNameRules<'a> {
    pub keep_params: &'a [String],
    pub hash_routes: bool,
}

impl PageNameRules<'_> {
    /// Normalises a pattern as pages' names are. Refuses a pattern that no name can match.
    pub fn pattern(self, field: &str, typed: &str) -> Result<String> {
        match self.problem_with(typed) {
            Some(fault) => Err(Error::field(field, format!("has the page {:?}, {fault}", truncate(typed, 80)))),
            None => Ok(page_from_input(typed)),
        }
    }

    fn problem_with(self, typed: &str) -> Option<String> {
        if typed.split_once('/').is_some_and(|(start, _)| start.contains('.')) {
            return Some("which seems to start with a host: write its path alone, from the first `/`".into());
        }
        if typed.contains('#') && !self.hash_routes {
            return Some("but no page's name has a `#` while `hash_routes` is off".into());
        }
        let (_, query) = typed.split_once('?')?;
        if self.keep_params.is_empty() {
            return Some("but no page's name has a `?` while `keep_params` is empty".into());
        }
        let mut names = query.split(['&', '?']).filter_map(|pair| Some(pair.split_once('=')?.0));
        let unkept = names.find(|name| !name.contains('*') && self.keep_params.iter().all(|kept| kept != name))?;
        Some(format!("but {unkept:?} is in no page's name, as it is not among `keep_params`"))
    }
}
