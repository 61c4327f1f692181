//! The table `counters`, which has their definitions.

use sqlx::types::Json;

use super::Counter;
use crate::error::Result;
use crate::stores::Transaction;

pub async fn store_counter(transaction: &mut Transaction, site: &str, counter: &Counter) -> Result<()> {
    sqlx::query("INSERT INTO counters VALUES ($1, $2, $3) ON CONFLICT (site, name) DO UPDATE SET definition = $3")
        .bind(site)
        .bind(&counter.name)
        .bind(Json(counter))
        .execute(&mut **transaction)
        .await?;
    Ok(())
}

pub async fn remove_counter(transaction: &mut Transaction, site: &str, name: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM counters WHERE site = $1 AND name = $2");
    delete.bind(site).bind(name).execute(&mut **transaction).await?;
    Ok(())
}
