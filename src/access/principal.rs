//! Who makes a request.

use std::net::Ipv6Addr;
use std::sync::Arc;

use crate::catalog::installation::Secret;
use crate::catalog::keys::{Key, Labels};
use crate::fair_semaphore::{Caller, ClientTag};

pub enum Principal {
    /// The request carries no credentials.
    Nobody,
    Key(Arc<Key>),
}

impl Principal {
    pub fn is_nobody(&self) -> bool {
        matches!(self, Self::Nobody)
    }

    /// The principal's site, if it has exactly one. A request that names no site means this one.
    pub fn only_site(&self) -> Option<&str> {
        match self.key()?.own_sites()? {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The labels that a count must have for this principal to see it. `None` if it sees all counts.
    pub fn bound_labels(&self) -> Option<&Labels> {
        self.key()?.labels.as_ref()
    }

    /// Whose share of caps and queues a request from `network` uses. A key that is bound to labels belongs to one of
    /// the operator's customers, so it gets the share of a single keyless client.
    pub fn caller(&self, secret: &Secret, network: Ipv6Addr) -> Caller {
        match self {
            Self::Nobody => Caller::Keyless(secret.client_tag(network)),
            Self::Key(key) if key.labels.is_some() => Caller::Keyless(secret.hash(&[key.id.as_bytes()]) as ClientTag),
            Self::Key(_) => Caller::Keyed,
        }
    }

    fn key(&self) -> Option<&Key> {
        match self {
            Self::Nobody => None,
            Self::Key(key) => Some(key),
        }
    }
}
