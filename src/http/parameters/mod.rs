//! A read or a deletion applies a parameter or refuses it.
//!
//! What a route applies is what its OpenAPI definition says, so a handler gains a parameter by
//! declaring it. Any other parameter is a stray. One that looks like a filter or a range is refused,
//! as the answer would pass for the one that was asked for. The rest, such as cache busters, are ignored,
//! except on a route that is marked `x-strict`.

mod meaning;
mod route;
mod spelling;
mod stray;

use std::sync::Arc;

pub use self::route::Definitions;
use self::route::Route;
use self::stray::Question;
use super::{Call, Fields, Need};
use crate::catalog::keys::Scope;
use crate::catalog::sites::Site;
use crate::error::{Code, Error, Result};
use crate::text::cut;

/// Judging a stray takes many comparisons, and a URL has room for thousands of them.
const MAX_STRAYS: usize = 100;

pub async fn check(call: &Call) -> Result<()> {
    let Some(route) = call.app.definitions.route(&call.method, call.template()) else { return Ok(()) };
    let query = call.query();
    let all_declared = query.pairs().all(|(name, _)| route.takes(name));
    if all_declared && route.given_twice(&query).is_none() && call.body_fits(0) && !route.is_purge {
        return Ok(());
    }
    // Boxed, or every request's future would be as large as this one.
    Box::pin(examine(call, route, &query)).await
}

async fn examine(call: &Call, route: &Route, query: &Fields<'_>) -> Result<()> {
    // A refusal can tell of a counter's labels, so the caller's key is judged first.
    let site = authorise(call, route, query).await?;
    let subject = call.subject();
    let labels = match &site {
        Some(site) if route.takes_labels() => labels_of(call, site).await?,
        _ => Vec::new(),
    };
    // `curl -X GET -d` sends its fields in the body, where no read looks for them.
    let body = call.event_body().await?;
    let body = Fields::from_body(&body).unwrap_or_default();
    if route.is_purge {
        return check_purge(route, query, &body, &subject);
    }

    if let Some(name) = route.given_twice(query) {
        return Err(Error::field(name, "is given twice, with different values"));
    }
    let strays = || query.pairs().filter(|(name, _)| !route.takes(name));
    if strays().count() + body.pairs().count() > MAX_STRAYS {
        return Err(Code::InvalidField.because(format!("more than {MAX_STRAYS} parameters are not this route's")));
    }
    let question = Question {
        known_names: &call.app.definitions.known_names,
        route,
        query,
        site: site.as_deref(),
        subject: &subject,
        labels: &labels,
    };
    for (name, value) in strays() {
        if let Some(advice) = question.objection(name, &value) {
            return Err(Error::field(name, format!("is not applied: {advice}")));
        }
        if route.is_strict && name != "_" {
            return Err(Error::field(
                name,
                format!("is not a parameter of this route, which takes {}", route.listing()),
            ));
        }
    }
    for (name, value) in body.pairs() {
        if question.objection(name, &value).is_some() {
            let cause = format!("is in the body, which this route does not read. Its query takes {}", route.listing());
            return Err(Error::field(name, cause));
        }
    }
    Ok(())
}

/// Also gives the site that is read, except on an admin's routes and those that are about no site.
async fn authorise(call: &Call, route: &Route, query: &Fields<'_>) -> Result<Option<Arc<Site>>> {
    if route.need == Need::Admin {
        call.require(Scope::Admin)?;
        return Ok(None);
    }
    if route.need == Need::Read && !route.is_about_one_site() {
        call.require(Scope::Read)?;
        return Ok(None);
    }
    Ok(Some(call.site(query, route.need).await?))
}

async fn labels_of(call: &Call, site: &Site) -> Result<Vec<String>> {
    if let Ok(counter) = call.counter(site) {
        return Ok(counter.labels.clone());
    }
    // It may have been made on another replica a moment ago.
    call.app.catalog.refresh().await?;
    Ok(call.counter(&*call.app.catalog.site(&site.name)?)?.labels.clone())
}

/// No stray is harmless here: a blank or misspelt bound or label would remove more than was meant.
fn check_purge(route: &Route, query: &Fields, body: &Fields, site: &str) -> Result<()> {
    let refusal = |name: &str, fault: &str| {
        let (name, taken) = (cut(name, 80), route.listing());
        let (code, action) =
            if route.takes_labels() { (Code::InvalidField, "an erasure") } else { (Code::InvalidRange, "a purge") };
        code.because(format!("`{name}` {fault}: {action} takes only {taken}, in its query"))
    };
    let names_the_site = |name: &str, value: &str| name == "site" && value == site && !route.takes("site");
    for (name, value) in query.pairs() {
        if !route.takes(name) && !names_the_site(name, &value) {
            return Err(refusal(name, "is not applied"));
        }
        if value.is_empty() {
            return Err(refusal(name, "is blank"));
        }
    }
    if let Some((name, _)) = body.pairs().find(|(name, value)| !names_the_site(name, value)) {
        return Err(refusal(name, "is in the body"));
    }
    match route.given_twice(query) {
        Some(name) => Err(refusal(name, "is given twice")),
        None => Ok(()),
    }
}
