//! Reads and writes Parquet files of flat rows, in which any value may be null.

mod reader;
mod writer;

pub use self::reader::{column_names, read};
pub use self::writer::Writer;

/// Rows are written and read in small batches, because one value can be a sketch of 8 KiB or a long list of ids.
const ROWS_PER_BATCH: usize = 128;

/// A column's type in Parquet. The first five are held as a [`Scalar::Integer`].
#[derive(Clone, Copy)]
pub enum Type {
    Integer,
    Unsigned,
    /// In days since 1970.
    Date,
    /// In Unix milliseconds.
    Time,
    /// 0 or 1.
    Boolean,
    /// With this many places.
    Decimal(u32),
    Text,
    Json,
    Bytes,
}

pub type Schema = Vec<(String, Type)>;

impl Type {
    fn declare(self, name: &str) -> String {
        match self {
            Self::Integer => format!("int64 {name}"),
            Self::Unsigned => format!("int64 {name} (INTEGER(64,false))"),
            Self::Date => format!("int32 {name} (DATE)"),
            Self::Time => format!("int64 {name} (TIMESTAMP(MILLIS,true))"),
            Self::Boolean => format!("boolean {name}"),
            Self::Decimal(places) => format!("fixed_len_byte_array(16) {name} (DECIMAL(38,{places}))"),
            Self::Text => format!("binary {name} (STRING)"),
            Self::Json => format!("binary {name} (JSON)"),
            Self::Bytes => format!("binary {name}"),
        }
    }
}
