//! The rules of access.

use super::Principal;
use super::denial::Denial;
use crate::catalog::keys::Scope;
use crate::catalog::sites::{Settings, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Send one page view, event or article view, as a page does.
    SendBeacon,
    /// Write as the site's own server: send batches and counts, state an event's time, address, user agent or reader,
    /// give it any value, and send it from any host.
    Write,
    /// Send a beacon through `/busuanzi`, and get the site's lifetime totals in the answer.
    UseBusuanzi,
    ReadArticleTotals,
    ReadPopularArticles,
    /// Read what a public site shows.
    ReadStats,
    /// Read what no site makes public: properties, values, the list of counters, and visitors by their given names.
    ReadPrivateStats,
    /// Query counters. The query must keep to [`Principal::bound_labels`].
    ReadCounts,
    ReadMetrics,
    Administer,
}

/// What an action is about.
#[derive(Clone, Copy)]
pub enum Resource<'a> {
    /// No site in particular. A route asks this to refuse a caller before it reads the body or looks for the site.
    Installation,
    Site(&'a Site),
    /// A name that no site has. Permission means that the caller may be told so.
    UnknownSite(&'a str),
    /// A site's counter by its name, whether or not it exists.
    Counter(&'a Site, &'a str),
    /// The counts in which this label has a value other than the one in [`Principal::bound_labels`].
    OtherValuesOf {
        label: &'a str,
    },
}

impl<'a> Resource<'a> {
    fn site(self) -> Option<&'a Site> {
        match self {
            Self::Site(site) | Self::Counter(site, _) => Some(site),
            Self::Installation | Self::UnknownSite(_) | Self::OtherValuesOf { .. } => None,
        }
    }

    fn site_name(self) -> Option<&'a str> {
        match self {
            Self::UnknownSite(name) => Some(name),
            _ => self.site().map(|site| site.name.as_str()),
        }
    }
}

/// Decides whether `principal` may take `action` on `resource`.
pub fn authorize<'a>(principal: &'a Principal, action: Action, resource: Resource<'a>) -> Result<(), Denial<'a>> {
    let require = |scope| require_key(principal, scope, action, resource);
    match (action, resource.site()) {
        (Action::SendBeacon | Action::UseBusuanzi, site) => {
            // A beacon may need no key, but a key that it does carry must be good for writing.
            if !principal.is_nobody() || site.is_some_and(|site| site.settings.require_key) {
                require(Scope::Write)?;
            }
            match site {
                Some(site) if action == Action::UseBusuanzi && !site.settings.busuanzi => {
                    Err(Denial::BusuanziIsOff { site: &site.name })
                }
                _ => Ok(()),
            }
        }
        (Action::Write, _) => require(Scope::Write),

        (Action::ReadArticleTotals, Some(site)) if !shows_totals_to_anyone(&site.settings) => match principal {
            Principal::Nobody => Err(Denial::KeyRequiredForTotals { site: &site.name }),
            // The answer to a view has the totals, so a key that may send views may read them.
            Principal::Key(key) if key.scope == Scope::Write => require(Scope::Write),
            Principal::Key(_) => require(Scope::Read),
        },
        (Action::ReadPopularArticles, Some(site)) if !site.settings.popular => {
            Err(Denial::PopularIsOff { site: &site.name })
        }
        (Action::ReadArticleTotals | Action::ReadPopularArticles, _) => Ok(()),

        (Action::ReadStats, Some(site)) if site.settings.public => Ok(()),
        (Action::ReadStats, None) if principal.is_nobody() => Ok(()),
        (Action::ReadStats | Action::ReadPrivateStats | Action::ReadCounts, _) => require(Scope::Read),

        (Action::ReadMetrics, _) => require(Scope::Metrics),
        (Action::Administer, _) => require(Scope::Admin),
    }
}

/// Without `require_key` anyone may count a view, whose answer has the totals.
fn shows_totals_to_anyone(settings: &Settings) -> bool {
    settings.public || settings.open_totals || !settings.require_key
}

/// Requires an admin key, or a key with the `needed` scope whose sites and labels cover the resource.
fn require_key<'a>(
    principal: &'a Principal,
    needed: Scope,
    action: Action,
    resource: Resource,
) -> Result<(), Denial<'a>> {
    let Principal::Key(key) = principal else { return Err(Denial::KeyRequired(needed)) };
    if key.scope != needed && key.scope != Scope::Admin {
        return Err(Denial::WrongScope { needed, held: key.scope });
    }
    if let (Some(name), Some(own_sites)) = (resource.site_name(), key.own_sites())
        && !own_sites.iter().any(|site| site == name)
    {
        return Err(Denial::WrongSite { own_sites });
    }
    let Some(labels) = &key.labels else { return Ok(()) };
    match (action, resource) {
        // A counter that does not exist is refused too, so the key does not learn which other counters there are.
        (Action::ReadCounts, Resource::Counter(site, name)) => {
            let has_labels =
                site.counters.iter().any(|counter| counter.name == name && counter.has_labels(labels.keys()));
            if has_labels { Ok(()) } else { Err(Denial::BoundToLabels) }
        }
        (Action::ReadCounts, Resource::OtherValuesOf { label }) => {
            labels.get_key_value(label).map_or(Ok(()), |(label, value)| Err(Denial::BoundToValue { label, value }))
        }
        (Action::ReadCounts, _) => Ok(()),
        _ => Err(Denial::BoundToLabels),
    }
}
