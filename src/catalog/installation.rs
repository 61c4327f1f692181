//! What all replicas share, made once at the first start.

use std::hash::Hasher;
use std::net::Ipv6Addr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};
use sqlx::types::Json;

use crate::error::{Error, Result};
use crate::stores::{Postgres, confirmed_time};
use crate::time::{Clock, Retention};
use crate::turns::ClientTag;

#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    pub id: String,
    pub secret: Secret,
    pub created_at: DateTime<Utc>,
    pub minute_retention: Retention,
}

/// Keys the hashes that stand for visitors, so that nobody can test a guess against a sketch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Secret([u8; 16]);

impl Installation {
    /// Only a server passes `minute_days` as `binding`: a command run without the server's
    /// settings must not change what is kept.
    pub async fn load(postgres: &Postgres, minute_days: u32, binding: bool, clock: &Clock) -> Result<Self> {
        let mut transaction = postgres.pool.begin().await?;
        sqlx::query("INSERT INTO installation (id, secret, created_at, minute_retention) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(hex::encode(random::<4>()?))
            .bind(random::<16>()?)
            .bind(clock.now())
            .bind(Json(Retention::new(Some(minute_days))))
            .execute(&mut *transaction)
            .await?;
        let (id, secret, created_at, Json::<Retention>(mut minute_retention)) =
            sqlx::query_as("SELECT id, secret, created_at, minute_retention FROM installation FOR UPDATE")
                .fetch_one(&mut *transaction)
                .await?;
        if binding && minute_retention.days != Some(minute_days) {
            let now = confirmed_time(&mut transaction, clock).await?;
            minute_retention = minute_retention.changed_to(Some(minute_days), now.timestamp());
            sqlx::query("UPDATE installation SET minute_retention = $1")
                .bind(Json(minute_retention))
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(Self { id, secret: Secret(secret), created_at, minute_retention })
    }
}

impl From<[u8; 16]> for Secret {
    fn from(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }
}

impl Secret {
    /// Stored sketches hold these hashes, so the function never changes.
    pub fn hash(&self, parts: &[&[u8]]) -> u64 {
        self.hasher(parts).finish128().h1
    }

    pub fn client_tag(&self, network: Ipv6Addr) -> ClientTag {
        siphasher::sip::SipHasher13::new_with_key(&self.0).hash(&network.octets()) as ClientTag
    }

    pub fn wide_hash(&self, parts: &[&[u8]]) -> [u8; 16] {
        self.hasher(parts).finish128().as_bytes()
    }

    pub fn hasher(&self, parts: &[&[u8]]) -> SipHasher13 {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        for part in parts {
            hasher.write(&(part.len() as u64).to_le_bytes());
            hasher.write(part);
        }
        hasher
    }
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(bytes)
}
