use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::catalog::keys::{self, Key, NewKey, Scope};
use crate::error::Result;
use crate::http::{Call, Routes};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyRequest {
    scope: Scope,
    /// For `write` and `read`. Defaults to `default`.
    site: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<Key>,
}

/// Make a key, which is shown only in this answer
#[utoipa::path(post, path = "/admin/keys", tag = "Administration", security(("key" = ["admin"])),
    request_body = KeyRequest, responses((status = 200, description = "The key", body = NewKey)))]
async fn create_key(call: Call) -> Result<Json<NewKey>> {
    call.require(Scope::Admin)?;
    let (site, object) = call.object().await?;
    let request = KeyRequest { site, ..crate::json::from_object(object)? };
    Ok(Json(keys::create(&call.app, request.site.as_deref(), request.scope).await?))
}

/// List keys: all of them, or one site's
#[utoipa::path(get, path = "/admin/keys", tag = "Administration", security(("key" = ["admin"])),
    params(("site" = Option<String>, Query, description = "Keeps only this site's keys")),
    responses((status = 200, description = "Oldest first", body = KeyList)))]
async fn list_keys(call: Call) -> Result<Json<KeyList>> {
    call.require(Scope::Admin)?;
    let mut keys = keys::list(&call.app).await?;
    if let Some(site) = call.query().parameter("site") {
        keys.retain(|key| key.site.as_deref() == Some(site));
    }
    Ok(Json(KeyList { keys }))
}

/// Revoke a key
#[utoipa::path(delete, path = "/admin/keys/{id}", tag = "Administration", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_key(call: Call) -> Result<StatusCode> {
    call.require(Scope::Admin)?;
    keys::revoke(&call.app, &call.subject()).await?;
    Ok(StatusCode::NO_CONTENT)
}
