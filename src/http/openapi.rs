//! OpenAPI schemas that cannot be derived.

use utoipa::openapi::schema::AdditionalProperties;
use utoipa::openapi::{Object, ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::BoundedInt;

impl<const MIN: u32, const MAX: u32> ToSchema for BoundedInt<MIN, MAX> {}

impl<const MIN: u32, const MAX: u32> PartialSchema for BoundedInt<MIN, MAX> {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(MIN)).maximum(Some(MAX)).into()
    }
}

/// `body_schema!(Name: A, B)` declares `Name`, which stands for an object with the fields of `A` and `B`.
macro_rules! body_schema {
    ($name:ident: $($part:ty),+) => {
        struct $name;

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $crate::http::openapi::merge_objects([$(<$part as utoipa::PartialSchema>::schema()),+])
            }
        }
    };
}
pub(crate) use body_schema;

pub fn merge_objects(parts: impl IntoIterator<Item = RefOr<Schema>>) -> RefOr<Schema> {
    let mut whole = Object::new();
    for part in parts {
        let RefOr::T(Schema::Object(part)) = part else { panic!("a part of a body is not a struct") };
        whole.properties.extend(part.properties);
        whole.required.extend(part.required);
    }
    whole.additional_properties = Some(Box::new(AdditionalProperties::FreeForm(false)));
    whole.into()
}
