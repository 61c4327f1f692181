//! API keys. A key reads `hm_ID_SECRET`; only its SHA-256 digest is stored.

mod admin;

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

pub(super) use self::admin::all;
pub use self::admin::{create, create_first_admin, list, revoke};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Scope {
    /// Send events to one site.
    Write,
    /// Read one site's figures.
    Read,
    /// Read /metrics.
    Metrics,
    /// Everything.
    Admin,
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Key {
    pub id: String,
    /// Null for the scopes that are not about one site.
    pub site: Option<String>,
    pub scope: Scope,
    pub created_at: DateTime<Utc>,
    #[serde(skip)]
    pub digest: [u8; 32],
}

/// A key at the one moment when its text is known.
#[derive(Serialize, ToSchema)]
pub struct NewKey {
    pub key: String,
    #[serde(flatten)]
    pub record: Key,
}

/// What a caller gave as a key.
pub struct Presented<'a> {
    text: &'a str,
    digest: [u8; 32],
}

impl<'a> Presented<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, digest: Sha256::digest(text).into() }
    }

    pub fn id(&self) -> Option<&'a str> {
        Some(self.text.strip_prefix("hm_")?.split_once('_')?.0)
    }
}

impl Key {
    pub fn chosen_admin(text: &str) -> Self {
        let digest = Presented::new(text).digest;
        Self { id: String::new(), site: None, scope: Scope::Admin, created_at: DateTime::UNIX_EPOCH, digest }
    }

    pub fn matches(&self, presented: &Presented) -> bool {
        self.digest.ct_eq(&presented.digest).into()
    }
}
