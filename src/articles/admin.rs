//! Totals brought from an earlier counter, and the removal of an article.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::article_id;
use crate::catalog::Core;
use crate::catalog::keys::Scope;
use crate::catalog::sites::Site;
use crate::engine::{Base, MAX_BASE, Totals};
use crate::error::{Error, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Need, Routes};

pub fn admin_routes() -> Routes {
    Routes::new().routes(routes!(put_article, delete_article))
}

/// Totals brought from an earlier counter. Either defaults to the other.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ArticleBase {
    pub views: Option<u64>,
    pub pv: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ArticleRequest {
    base: ArticleBase,
}

#[derive(Serialize, ToSchema)]
struct BaseAnswer {
    article_id: String,
    /// With the base.
    views: i64,
    pv: i64,
}

/// Replaces the bases of distinct articles, all or none.
pub async fn set_bases(core: &Core, site: &Site, bases: &[(&str, ArticleBase)]) -> Result<()> {
    if bases.iter().any(|(_, base)| base.views.max(base.pv) > Some(MAX_BASE)) {
        return Err(Error::field("base", format!("must be at most {MAX_BASE}")));
    }
    let completed = bases.iter().map(|(article, base)| Base { article, totals: base.completed() });
    core.engine.set_bases(site.id, &completed.collect::<Vec<_>>()).await?;
    tracing::info!(site = site.name, articles = bases.len(), "set the base of articles");
    Ok(())
}

impl ArticleBase {
    fn completed(self) -> Totals {
        Totals { views: self.views.or(self.pv).unwrap_or(0) as i64, pv: self.pv.or(self.views).unwrap_or(0) as i64 }
    }
}

/// Set the totals that an article brings from an earlier counter
#[utoipa::path(put, path = "/admin/articles/{*article_id}", tag = "Administration", security(("key" = ["admin"])),
    params(("article_id" = String, Path), SiteParameter), request_body = ArticleRequest,
    responses((status = 200, description = "Its totals now", body = BaseAnswer)))]
async fn put_article(call: Call) -> Result<Json<BaseAnswer>> {
    call.require(Scope::Admin)?;
    let (site, object) = call.object().await?;
    call.app.catalog.refresh().await?;
    let (site, id) = (call.known_site(site.as_deref(), Need::Admin)?, call.subject());
    let article: &str = &article_id(&id)?;
    set_bases(&call.app, &site, &[(article, crate::json::from_object::<ArticleRequest>(object)?.base)]).await?;
    let totals = call.app.engine.totals(site.reference(), call.caller(), &[article]).await?[0];
    Ok(Json(BaseAnswer { article_id: article.to_owned(), views: totals.views, pv: totals.pv }))
}

/// Delete an article: its base and its views
#[utoipa::path(delete, path = "/admin/articles/{*article_id}", tag = "Administration", security(("key" = ["admin"])),
    params(("article_id" = String, Path), SiteParameter), responses((status = 204, description = "Deleted")))]
async fn delete_article(call: Call) -> Result<StatusCode> {
    let site = call.site(&call.query(), Need::Admin).await?;
    let id = call.subject();
    let article: &str = &article_id(&id)?;
    call.app.engine.delete_article(site.id, article).await?;
    tracing::info!(site = site.name, article, "deleted an article");
    Ok(StatusCode::NO_CONTENT)
}
