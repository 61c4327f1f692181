//! Who may read an article's totals.

use std::sync::Arc;

use crate::catalog::keys::Scope;
use crate::catalog::sites::Site;
use crate::error::{Code, Result};
use crate::http::{Call, Need};

/// The site, if the caller may see its totals. A `write` key may, as the answer to its view has them.
pub fn open_totals(call: &Call, site: Arc<Site>) -> Result<Arc<Site>> {
    match call.key.as_deref() {
        _ if site.settings.shows_totals_to_anyone() => Ok(site),
        Some(key) if key.scope == Scope::Write => call.known_site(Some(&site.name), Need::Write),
        Some(_) => call.known_site(Some(&site.name), Need::Read),
        None => Err(Code::KeyRequired.because(format!(
            "site {:?} is private and requires a key: send `Authorization: Bearer KEY`, or set its `open_totals`",
            site.name
        ))),
    }
}
