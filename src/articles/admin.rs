//! Totals brought from an earlier counter, merges, and the removal of an article.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::view::{article_id, article_id_in};
use crate::catalog::Core;
use crate::catalog::keys::Scope;
use crate::catalog::sites::Site;
use crate::engine::{Base, MAX_BASE, Totals};
use crate::error::{Error, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Need, Routes};
use crate::json::{from_object, text_or_number};

pub fn admin_routes() -> Routes {
    Routes::new().routes(routes!(put_article, delete_article)).routes(routes!(merge_articles))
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

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MergeRequest {
    /// The id that becomes another name.
    #[serde(deserialize_with = "text_or_number")]
    from: String,
    #[serde(deserialize_with = "text_or_number")]
    into: String,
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

/// Takes both ids as they were typed, and gives the article that has both names now.
pub async fn merge(core: &Core, site: &Site, from: &str, into: &str) -> Result<String> {
    let (from, into) = (article_id_in("from", from)?, article_id_in("into", into)?);
    if from == into {
        return Err(Error::field("into", "is the same article as `from`"));
    }
    let article = core.engine.merge_articles(site.reference(), &from, &into).await?;
    tracing::info!(site = site.name, from = &*from, into = article, "merged articles");
    Ok(article)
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
    set_bases(&call.app, &site, &[(article, from_object::<ArticleRequest>(object)?.base)]).await?;
    totals_now(&call, &site, article).await
}

/// Merge one article into another
///
/// It moves the base and the days, with each day's readers united. From then on `from` is another name of `into`.
#[utoipa::path(post, path = "/admin/article-merges", tag = "Administration", security(("key" = ["admin"])),
    params(SiteParameter), request_body = MergeRequest,
    responses((status = 200, description = "The article that has both, with its totals", body = BaseAnswer)))]
async fn merge_articles(call: Call) -> Result<Json<BaseAnswer>> {
    call.require(Scope::Admin)?;
    // A merge cannot be undone, so a `dry_run` or a misspelt site must not be passed over.
    if let Some((name, _)) = call.query().pairs().find(|(name, _)| *name != "site") {
        return Err(Error::field(name, "is not applied: a merge takes only `site` in its query"));
    }
    let (site, object) = call.object().await?;
    call.app.catalog.refresh().await?;
    let site = call.known_site(site.as_deref(), Need::Admin)?;
    let request: MergeRequest = from_object(object)?;
    let article = merge(&call.app, &site, &request.from, &request.into).await?;
    totals_now(&call, &site, &article).await
}

async fn totals_now(call: &Call, site: &Site, article: &str) -> Result<Json<BaseAnswer>> {
    let totals = call.app.engine.total_of(site.reference(), call.caller(), article).await?;
    Ok(Json(BaseAnswer { article_id: article.to_owned(), views: totals.views, pv: totals.pv }))
}

/// Delete an article: its base, its views and its other names
///
/// Given one of those other names, it frees that name and leaves the article as it is.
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
