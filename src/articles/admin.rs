//! Totals brought from an earlier counter, and the removal of an article.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::article_id;
use crate::catalog::keys::Scope;
use crate::catalog::sites::{MAX_BASE, Site};
use crate::engine::{Series, Stale};
use crate::error::{Error, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Need, Routes};
use crate::server::Core;
use crate::time::Range;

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
    let articles: Vec<&str> = bases.iter().map(|(article, _)| *article).collect();
    let column = |pick: fn(&ArticleBase) -> Option<u64>| {
        bases.iter().map(|(_, base)| pick(base).unwrap_or(0) as i64).collect::<Vec<_>>()
    };
    let mut revision = core.engine.revise(site.id).await?;
    sqlx::query(
        "INSERT INTO articles (site, article, base_views, base_pv) SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[])
         ON CONFLICT (site, article) DO UPDATE SET base_views = excluded.base_views, base_pv = excluded.base_pv",
    )
    .bind(site.id)
    .bind(&articles)
    .bind(column(|base| base.views.or(base.pv)))
    .bind(column(|base| base.pv.or(base.views)))
    .execute(&mut *revision.transaction)
    .await?;
    revision.commit(Stale::Articles(&articles)).await?;
    tracing::info!(site = site.name, articles = articles.len(), "set the base of articles");
    Ok(())
}

/// Set the totals that an article brings from an earlier counter
#[utoipa::path(put, path = "/admin/articles/{*article_id}", tag = "Administration", security(("key" = ["admin"])),
    params(("article_id" = String, Path), SiteParameter), request_body = ArticleRequest,
    responses((status = 200, description = "Its totals now", body = BaseAnswer)))]
async fn put_article(call: Call) -> Result<Json<BaseAnswer>> {
    call.require(Scope::Admin)?;
    let (site, object) = call.object().await?;
    call.app.catalog.refresh().await?;
    let (site, id) = (call.known_site(site.as_deref(), Need::Admin)?, call.path_from(2));
    let article: &str = &article_id(&id)?;
    set_bases(&call.app, &site, &[(article, crate::json::from_object::<ArticleRequest>(object)?.base)]).await?;
    let totals = call.app.articles.totals(&call.app, &site, &[article]).await?[0];
    Ok(Json(BaseAnswer { article_id: article.to_owned(), views: totals.views, pv: totals.pv }))
}

/// Delete an article: its base and its views
#[utoipa::path(delete, path = "/admin/articles/{*article_id}", tag = "Administration", security(("key" = ["admin"])),
    params(("article_id" = String, Path), SiteParameter), responses((status = 204, description = "Deleted")))]
async fn delete_article(call: Call) -> Result<StatusCode> {
    let (site, id) = (call.site(&call.query(), Need::Admin).await?, call.path_from(2));
    delete(&call.app, &site, &article_id(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn delete(core: &Core, site: &Site, article: &str) -> Result<()> {
    let mut revision = core.engine.revise(site.id).await?;
    revision.record_purge(Range::ALL, Some(article)).await?;
    sqlx::query(
        "WITH days AS (DELETE FROM tallies WHERE site = $1 AND series = $3 AND key = $2)
         DELETE FROM articles WHERE site = $1 AND article = $2",
    )
    .bind(site.id)
    .bind(article)
    .bind(Series::ARTICLES.id)
    .execute(&mut *revision.transaction)
    .await?;
    revision.commit(Stale::Articles(&[article])).await?;
    tracing::info!(site = site.name, article, "deleted an article");
    Ok(())
}
