//! Routes that make, list, rename and revoke keys.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::access::Action;
use crate::catalog::keys::{self, Key, KeyRequest, NewKey};
use crate::error::{Error, Result};
use crate::http::{Call, Routes, SiteParameter};
use crate::json::from_object;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(rename_key, revoke_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyChange {
    /// A blank or null removes it.
    name: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct KeyFilter<'a> {
    /// Keeps only this site's keys.
    site: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<Key>,
}

/// Make a key, which is shown only in this answer
///
/// A key reads `hm_ID_SECRET`, and only its hash is stored. Afterwards only its name can change.
#[utoipa::path(post, path = "/admin/keys", tag = "Administration", security(("key" = ["admin"])),
    params(SiteParameter), request_body = KeyRequest, responses((status = 200, description = "The key", body = NewKey)))]
async fn create_key(call: Call) -> Result<Json<NewKey>> {
    call.require(Action::Administer)?;
    let (site, object) = call.object().await?;
    Ok(Json(keys::create(&call.app, KeyRequest { site, ..from_object(object)? }).await?))
}

/// List keys: all of them, or one site's
#[utoipa::path(get, path = "/admin/keys", tag = "Administration", security(("key" = ["admin"])),
    params(KeyFilter),
    responses((status = 200, description = "Oldest first", body = KeyList)))]
async fn list_keys(call: Call) -> Result<Json<KeyList>> {
    call.require(Action::Administer)?;
    let mut keys = keys::list(&call.app).await?;
    if let Some(site) = call.query().read::<KeyFilter>()?.site {
        keys.retain(|key| key.own_sites().is_some_and(|own| own.iter().any(|name| name == site)));
    }
    Ok(Json(KeyList { keys }))
}

/// Give a key another name
#[utoipa::path(put, path = "/admin/keys/{id}", tag = "Administration", security(("key" = ["admin"])),
    params(("id" = String, Path)), request_body = KeyChange, responses((status = 200, description = "The key", body = Key)))]
async fn rename_key(call: Call) -> Result<Json<Key>> {
    call.require(Action::Administer)?;
    let (site, object) = call.object().await?;
    if site.is_some() {
        return Err(Error::field("site", "cannot be changed: make another key"));
    }
    let has_name = object.contains_key("name");
    let change: KeyChange = from_object(object)?;
    if !has_name {
        return Err(Error::field("name", "is missing; null removes it"));
    }
    Ok(Json(keys::rename(&call.app, &call.path_parameter(), change.name.as_deref()).await?))
}

/// Revoke a key
#[utoipa::path(delete, path = "/admin/keys/{id}", tag = "Administration", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_key(call: Call) -> Result<StatusCode> {
    call.require(Action::Administer)?;
    keys::revoke(&call.app, &call.path_parameter()).await?;
    Ok(StatusCode::NO_CONTENT)
}
