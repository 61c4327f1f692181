//! One value on its way between Postgres and a Parquet file.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub enum ScalarType {
    Integer,
    Text,
    Bytes,
}

pub enum Scalar<'a> {
    Null,
    Integer(i64),
    /// In units of its column's last place.
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
}

impl ScalarType {
    pub fn in_sql(self) -> &'static str {
        match self {
            Self::Integer => "bigint",
            Self::Text => "text",
            Self::Bytes => "bytea",
        }
    }
}

impl<'a> Scalar<'a> {
    pub fn unless_empty(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text.into()) }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    pub fn decimal(&self) -> Option<i128> {
        if let Self::Decimal(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            Self::Null | Self::Integer(_) | Self::Decimal(_) => None,
        }
    }

    /// The approximate size in memory.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes().map_or(0, <[u8]>::len)
    }
}
