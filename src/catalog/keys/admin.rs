//! Making, listing and revoking keys, shared by the routes and the command line.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{Key, NewKey, Presented, Scope};
use crate::catalog::Core;
use crate::catalog::installation::random;
use crate::catalog::sites::{DEFAULT_SITE, unknown_site};
use crate::error::{Code, Error, Result};

pub async fn list(core: &Core) -> Result<Vec<Key>> {
    all(&mut *core.catalog.postgres.pool.acquire().await?).await
}

pub async fn all(connection: &mut PgConnection) -> Result<Vec<Key>> {
    Ok(sqlx::query_as("SELECT * FROM keys ORDER BY created_at, id").fetch_all(connection).await?)
}

pub async fn create(core: &Core, site: Option<&str>, scope: Scope) -> Result<NewKey> {
    let site = site.map(|site| crate::text::name("site", site)).transpose()?;
    if scope == Scope::Admin && site.is_some_and(|site| site != DEFAULT_SITE) {
        return Err(Error::field("site", "cannot limit an admin key, which opens every site; use scope read or write"));
    }
    let site = matches!(scope, Scope::Write | Scope::Read).then(|| site.unwrap_or(DEFAULT_SITE));
    let key = insert(&mut *core.catalog.postgres.pool.acquire().await?, site, scope, core.clock.now()).await?;
    tracing::info!(id = key.record.id, %scope, site, "made a key");
    core.catalog.refresh().await?;
    Ok(key)
}

/// Makes an admin key if the installation never had one made, once for all replicas.
pub async fn create_first_admin(core: &Core) -> Result<Option<NewKey>> {
    let mut transaction = core.catalog.postgres.pool.begin().await?;
    let claim = sqlx::query("UPDATE installation SET admin_key_made = true WHERE NOT admin_key_made");
    if claim.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(None);
    }
    let key = insert(&mut transaction, None, Scope::Admin, core.clock.now()).await?;
    transaction.commit().await?;
    tracing::info!(id = key.record.id, "made the first admin key");
    core.catalog.refresh().await?;
    Ok(Some(key))
}

pub async fn revoke(core: &Core, id: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM keys WHERE id = $1").bind(crate::text::cleaned(id, 64));
    if delete.execute(&core.catalog.postgres.pool).await?.rows_affected() == 0 {
        return Err(Code::UnknownKey.because("no key has that id"));
    }
    tracing::info!(id, "revoked a key");
    core.catalog.refresh().await
}

async fn insert(connection: &mut PgConnection, site: Option<&str>, scope: Scope, now: DateTime<Utc>) -> Result<NewKey> {
    let id = hex::encode(random::<6>()?);
    let key = format!("hm_{id}_{}", hex::encode(random::<20>()?));
    let record = sqlx::query_as("INSERT INTO keys VALUES ($1, $2, $3, $4, $5) RETURNING *")
        .bind(id)
        .bind(Presented::new(&key).digest)
        .bind(site)
        .bind(scope)
        .bind(now)
        .fetch_one(connection)
        .await
        .map_err(|error| match error.as_database_error() {
            Some(cause) if cause.is_foreign_key_violation() => unknown_site(site.unwrap_or_default()),
            _ => Error::from(error),
        })?;
    Ok(NewKey { key, record })
}
