//! The parts of the OpenAPI document that all routes share.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, InfoBuilder, OpenApi, Ref, ResponseBuilder};

use super::examples;
use crate::error::ErrorAnswer;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ErrorAnswer)))]
struct Shared;

pub fn complete(routes: OpenApi) -> OpenApi {
    let mut document = <Shared as utoipa::OpenApi>::openapi().merge_from(routes);
    let info = InfoBuilder::new().title("hitmeter").version(env!("CARGO_PKG_VERSION"));
    document.info = info.description(Some(env!("CARGO_PKG_DESCRIPTION"))).build();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);

    let error = ResponseBuilder::new()
        .description("An error. 429 and 503 carry `Retry-After`.")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorAnswer"))))
        .build();
    for (path, mut item) in std::mem::take(&mut document.paths.paths) {
        [&mut item.get, &mut item.post, &mut item.put].into_iter().flatten().for_each(examples::add_to);
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
        // OpenAPI has no way to say that a parameter may hold slashes.
        document.paths.paths.insert(path.replace("{*", "{"), item);
    }
    document
}
