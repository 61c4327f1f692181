//! Changes to sites, shared by the routes and the command line.

use chrono::TimeDelta;
use serde_json::{Map, Value};
use sqlx::types::Json;

use super::{Counter, DEFAULT_SITE, NamedDefinition, Settings, Site, unknown_site};
use crate::app::Core;
use crate::error::{Code, Result};
use crate::json::from_object;
use crate::stores::{Lock, Postgres};
use crate::tally::SiteId;
use crate::text;
use crate::time::{DAY, Range, Step, Zone};

/// These are stored in `later_settings`, out of sight of release 0.1.0.
const LATER_SETTINGS: [&str; 1] = ["app_agents"];
const MAX_COUNTERS: usize = 100;
/// Replicas may write to a retired id until they hear of it, so it is swept for this long.
const SWEEP_FOR: TimeDelta = TimeDelta::hours(1);

pub async fn create_default(postgres: &Postgres, timezone: Zone) -> Result<()> {
    sqlx::query("INSERT INTO sites (name, settings) SELECT $1, $2 - $3::text[] WHERE NOT EXISTS (SELECT FROM sites WHERE name = $1) ON CONFLICT DO NOTHING")
        .bind(DEFAULT_SITE)
        .bind(Json(Settings { timezone, ..Settings::default() }))
        .bind(LATER_SETTINGS)
        .execute(&postgres.pool)
        .await?;
    Ok(())
}

/// Makes a site, or changes those of its settings that `changes` names.
pub async fn put(core: &Core, name: &str, changes: Map<String, Value>) -> Result<Settings> {
    let name = text::name("site", name)?;
    let mut edit = core.catalog.edit().await?;
    let existing = edit.entries.site(name);
    let before = existing
        .as_ref()
        .map_or_else(|| Settings { timezone: core.zone, ..Settings::default() }, |site| site.settings.clone());
    let settings = from_object::<Settings>(patched(&before, changes))?.normalised()?;

    let owner = |host: &String| edit.entries.site_of_host(host).filter(|owner| owner.name != name);
    if let Some((host, owner)) = settings.hosts.iter().find_map(|host| Some((host, owner(host)?))) {
        return Err(Code::Conflict.because(format!("host {host} belongs to site {:?}", owner.name)));
    }
    if let Some(site) = existing
        && !cut_days_alike(site.zone(), settings.timezone)
        && core.engine.has_data(site.reference()).await?
    {
        return Err(
            Code::Conflict.because("`timezone` changes only while the site has no data, as its days are already cut")
        );
    }
    sqlx::query(
        "INSERT INTO sites (name, settings, later_settings)
         VALUES ($1, $2 - $3::text[], (SELECT jsonb_object_agg(key, value) FROM jsonb_each($2) WHERE key = ANY($3)))
         ON CONFLICT (name) DO UPDATE SET settings = excluded.settings, later_settings = excluded.later_settings",
    )
    .bind(name)
    .bind(Json(&settings))
    .bind(LATER_SETTINGS)
    .execute(&mut *edit.transaction)
    .await?;
    edit.commit().await?;
    Ok(settings)
}

/// Defines a counter, or changes the parts of its definition that `changes` names.
pub async fn put_counter(core: &Core, site: &str, name: &str, changes: Map<String, Value>) -> Result<Counter> {
    let mut edit = core.catalog.edit().await?;
    let site = edit.entries.site(site).ok_or_else(|| unknown_site(site))?;
    let existing = site.counter(name).ok();
    let mut definition = patched(&existing.map(NamedDefinition::from), changes);
    definition.remove("counter");
    let definition = from_object(definition)?;
    let counter = match existing {
        Some(counter) => counter.changed_to(definition, core.clock.seconds())?,
        None if site.counters.len() < MAX_COUNTERS => Counter::new(name, site.counters.len() as i16, definition)?,
        None => return Err(Code::Conflict.because(format!("a site has at most {MAX_COUNTERS} counters"))),
    };
    sqlx::query("INSERT INTO counters VALUES ($1, $2, $3) ON CONFLICT (site, name) DO UPDATE SET definition = $3")
        .bind(&site.name)
        .bind(name)
        .bind(Json(&counter))
        .execute(&mut *edit.transaction)
        .await?;
    edit.commit().await?;
    Ok(counter)
}

fn patched(before: &impl serde::Serialize, changes: Map<String, Value>) -> Map<String, Value> {
    let mut object = serde_json::json!(before).as_object().cloned().unwrap_or_default();
    object.extend(changes);
    object
}

/// True of two names for one zone, such as Asia/Calcutta and Asia/Kolkata.
fn cut_days_alike(a: Zone, b: Zone) -> bool {
    // Weekly from 1990 to 2040.
    a == b || (1043..3652).map(|week| week * 7 * DAY).all(|time| Step::Day.floor(time, a) == Step::Day.floor(time, b))
}

/// Removes a site with its data, counters and keys.
pub async fn delete(core: &Core, name: &str) -> Result<()> {
    if name == DEFAULT_SITE {
        return Err(Code::Conflict.because("site \"default\" always exists; its data can be purged"));
    }
    retire(core, name, "DELETE FROM sites WHERE name = $1").await
}

/// Starts the site afresh under a new id, which also forgets its retry ids and imported logs.
pub async fn purge_all(core: &Core, site: &Site) -> Result<()> {
    retire(core, &site.name, "UPDATE sites SET id = DEFAULT WHERE name = $1").await
}

pub async fn purge_days(core: &Core, site: &Site, days: Range) -> Result<()> {
    core.engine.save(site.reference()).await?;
    let mut transaction = core.engine.postgres.locked(Lock::Site(site.id)).await?;
    core.engine.purge_days(&mut transaction, site.reference(), days).await?;
    sqlx::query("UPDATE articles SET folded_before = 0, folded_views = 0, folded_pv = 0 WHERE site = $1")
        .bind(site.id)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    let (live, today) = (core.engine.live(site.id), Step::Day.floor(core.clock.seconds(), site.zone()));
    if days.contains(today) {
        live.forget_caps(today).await?;
    }
    live.forget_all_totals().await
}

async fn retire(core: &Core, name: &str, statement: &'static str) -> Result<()> {
    let mut edit = core.catalog.edit().await?;
    let site = edit.entries.site(name).ok_or_else(|| unknown_site(name))?;
    sqlx::query(statement).bind(name).execute(&mut *edit.transaction).await?;
    sqlx::query("INSERT INTO retired_sites VALUES ($1, $2)")
        .bind(site.id)
        .bind(core.clock.now())
        .execute(&mut *edit.transaction)
        .await?;
    edit.commit().await?;
    if let Err(error) = core.engine.erase(site.id).await {
        tracing::warn!(%error, "the next save will finish removing the site's data");
    }
    Ok(())
}

/// Removes what is left of retired ids.
pub async fn sweep_retired(core: &Core) -> Result<()> {
    let pool = &core.engine.postgres.pool;
    let retired: Vec<SiteId> = sqlx::query_scalar("SELECT id FROM retired_sites").fetch_all(pool).await?;
    for id in retired {
        core.engine.erase(id).await?;
        let done = sqlx::query("DELETE FROM retired_sites WHERE id = $1 AND retired_at < $2");
        done.bind(id).bind(core.clock.now() - SWEEP_FOR).execute(pool).await?;
    }
    Ok(())
}
