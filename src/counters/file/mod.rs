//! A file of counts, which is uploaded in parts and then counted whole or not at all.

mod counting;
mod repeats;

use axum::Json;
use axum::http::HeaderName;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

pub use self::counting::{FileAnswer, explain_status};
use self::counting::{RepeatRule, UploadedFile};
use super::record::RecordFields;
use super::windows::store_part;
use crate::access::Action;
use crate::error::{Error, Result};
use crate::http::{BoundedInt, Call, Items, Routes, SiteParameter};

pub const MAX_PARTS: u16 = u16::MAX;

type PartNumber = BoundedInt<0, { MAX_PARTS as u32 - 1 }>;
type NumberOfParts = BoundedInt<0, { MAX_PARTS as u32 }>;

pub fn file_routes() -> Routes {
    Routes::new().routes(routes!(put_part, count_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadParameter {
    /// A new UUID for each sending of a file.
    #[param(value_type = String, format = "uuid", example = "0c9d5b0e-6f0a-4a53-9d0b-2f1e8a7c4d11")]
    upload: Uuid,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PartParameter {
    /// Counted from 0.
    #[param(inline, example = 0)]
    part: PartNumber,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FileParameters {
    /// How many parts the file has.
    #[param(inline, example = 1)]
    parts: NumberOfParts,
    /// What to do with rows that are `in_doubt`.
    #[param(inline)]
    repeats: Option<RepeatRule>,
    /// Checks the file, and counts nothing.
    #[serde(default)]
    #[param(example = true)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct PartAnswer {
    rows: usize,
}

/// Upload a part of a file of counts
///
/// The body is a JSON array or JSON Lines of up to 10,000 counts. Nothing counts until the file is finished, and a
/// part that nobody finishes is dropped after a day.
#[utoipa::path(put, path = "/count/{counter}/file", tag = "Writing", security(("key" = ["write"])),
    params(("counter" = String, Path, example = "usage"), SiteParameter, UploadParameter, PartParameter),
    request_body(content = Vec<RecordFields>, example = json!([{"labels": {"user": "docs-example", "action": "search"}}])),
    responses((status = 200, description = "Stored", body = PartAnswer)))]
async fn put_part(call: Call) -> Result<Json<PartAnswer>> {
    call.require(Action::Write)?;
    let query = call.query();
    let site = call.site(&query, Action::Write).await?;
    let (UploadParameter { upload }, PartParameter { part }) = (query.read()?, query.read()?);
    query.refuse_rest(&[])?;
    let body = call.batch_body().await?;
    let rows = Items::split(&body.bytes)?.into_vec().len();
    let ledger = &call.app.ledger;
    ledger.while_postgres_is_up(store_part(ledger, site.id, upload, part.0 as u16, &body.bytes)).await?;
    Ok(Json(PartAnswer { rows }))
}

/// Count an uploaded file, whole or not at all
///
/// The same rows count once, whenever they are sent again. A repeat of this request gets the first one's answer.
#[utoipa::path(post, path = "/count/{counter}/file", tag = "Writing", security(("key" = ["write"])),
    params(("counter" = String, Path, example = "usage"), SiteParameter, UploadParameter, FileParameters),
    responses((status = 200, description = "Counted, or why not", body = FileAnswer)))]
async fn count_file(call: Call) -> Result<Json<FileAnswer>> {
    call.require(Action::Write)?;
    if call.header(HeaderName::from_static("idempotency-key")).is_some() {
        return Err(Error::field("Idempotency-Key", "is not applied here, as `upload` does its work"));
    }
    // A proxy may time out on a large file. The task counts the file anyway, and a retry gets the stored answer.
    let count = tokio::spawn(async move {
        call.app.catalog.refresh().await?;
        let query = call.query();
        let site = call.site(&query, Action::Write).await?;
        let (UploadParameter { upload }, FileParameters { parts, repeats, dry_run }) = (query.read()?, query.read()?);
        let counter = site.counter(&call.path_parameter())?;
        let file = UploadedFile {
            call: &call,
            site: &site,
            counter,
            parts: parts.0 as u16,
            rule: repeats,
            is_dry_run: dry_run,
        };
        call.app.ledger.while_postgres_is_up(file.count(upload)).await
    });
    count.await.map_err(Error::internal)?.map(Json)
}
