//! The schemas that cannot be derived.

use utoipa::openapi::schema::AdditionalProperties;
use utoipa::openapi::{Object, ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::Whole;

impl<const LEAST: u32, const MOST: u32> ToSchema for Whole<LEAST, MOST> {}

impl<const LEAST: u32, const MOST: u32> PartialSchema for Whole<LEAST, MOST> {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(LEAST)).maximum(Some(MOST)).into()
    }
}

/// `body_schema!(Name: A, B)` declares `Name`, which stands for an object with the fields of `A` and `B`.
macro_rules! body_schema {
    ($name:ident: $($part:ty),+) => {
        struct $name;

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $crate::http::openapi::joined([$(<$part as utoipa::PartialSchema>::schema()),+])
            }
        }
    };
}
pub(crate) use body_schema;

pub fn joined(parts: impl IntoIterator<Item = RefOr<Schema>>) -> RefOr<Schema> {
    let mut whole = Object::new();
    for part in parts {
        let RefOr::T(Schema::Object(part)) = part else { panic!("a part of a body is not a struct") };
        whole.properties.extend(part.properties);
        whole.required.extend(part.required);
    }
    whole.additional_properties = Some(Box::new(AdditionalProperties::FreeForm(false)));
    whole.into()
}
