//! Sets a site up like the site whose export it is about to import.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Counter, Site, store_counter};
use crate::catalog::Core;
use crate::error::Result;
use crate::ledger::SiteId;

/// What the imported figures depend on, beyond settings and counters.
#[derive(Clone, Copy, Default, Serialize, Deserialize, sqlx::FromRow)]
pub struct ImportedState {
    /// The exported site's salt, so that a returning visitor has the pseudonym that the exported rows have.
    pub pseudonym_salt: Option<SiteId>,
    /// There are no minutes before this time, however long this installation would keep them.
    pub minutes_from: i64,
}

/// The site must exist, and have no data. The counters must have been checked.
/// Counters keep their numbers, which name their tallies.
pub async fn set_up_for_import(
    core: &Core,
    name: &str,
    counters: &[Counter],
    imported: ImportedState,
) -> Result<Arc<Site>> {
    let mut edit = core.catalog.edit().await?;
    let numbers: Vec<i16> = counters.iter().map(|counter| counter.number).collect();
    let in_the_way =
        sqlx::query("DELETE FROM counters WHERE site = $1 AND (definition ->> 'number')::smallint = ANY($2)");
    in_the_way.bind(name).bind(numbers).execute(&mut *edit.transaction).await?;
    for counter in counters {
        store_counter(&mut edit.transaction, name, counter).await?;
    }
    sqlx::query("UPDATE sites SET pseudonym_salt = $2, minutes_from = $3 WHERE name = $1")
        .bind(name)
        .bind(imported.pseudonym_salt)
        .bind(imported.minutes_from)
        .execute(&mut *edit.transaction)
        .await?;
    edit.commit().await?;
    core.catalog.site(name)
}
