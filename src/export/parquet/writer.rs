//! Writes a Parquet file row by row. A thread encodes each row group while the next one fills.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::{ROWS_PER_BATCH, Schema};
use crate::export::scalar::Scalar;

/// Rows are buffered up to this size, and then written as one row group.
const GROUP_BYTES: usize = 12 << 20;

type ParquetFile = SerializedFileWriter<File>;

pub struct Writer {
    /// Gives the file back once it has written the previous group. `None` after a failure.
    previous: Option<JoinHandle<Result<ParquetFile>>>,
    columns: Vec<Column>,
    buffered_bytes: usize,
}

/// The values of one column in a row group.
#[derive(Default)]
struct Column {
    /// For each row, 0 if it is null, or else 1.
    levels: Vec<i16>,
    /// The integers, or where each value ends in `bytes`.
    numbers: Vec<i64>,
    bytes: Vec<u8>,
}

impl Writer {
    pub fn create(path: &Path, schema: &Schema) -> anyhow::Result<Self> {
        let fields: String = schema.iter().map(|(name, kind)| format!("optional {};", kind.declare(name))).collect();
        let message = parse_message_type(&format!("message hitmeter {{ {fields} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_write_batch_size(ROWS_PER_BATCH)
            .build();
        let file = SerializedFileWriter::new(File::create_new(path)?, Arc::new(message), Arc::new(properties))?;
        let columns = schema.iter().map(|_| Column::default()).collect();
        Ok(Self { previous: Some(thread::spawn(|| Ok(file))), columns, buffered_bytes: 0 })
    }

    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = Scalar<'a>>) -> anyhow::Result<()> {
        let mut columns = self.columns.iter_mut();
        row.into_iter().for_each(|scalar| {
            self.buffered_bytes += columns.next().expect("the schema has one for each").push(&scalar);
        });
        if self.buffered_bytes >= GROUP_BYTES {
            self.begin_group()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        if self.buffered_bytes > 0 {
            self.begin_group()?;
        }
        Ok(self.wait_for_file()?.into_inner()?.sync_all()?)
    }

    fn begin_group(&mut self) -> anyhow::Result<()> {
        let file = self.wait_for_file()?;
        let columns = self.columns.iter_mut().map(std::mem::take).collect();
        self.previous = Some(thread::spawn(|| write_group(file, columns)));
        self.buffered_bytes = 0;
        Ok(())
    }

    fn wait_for_file(&mut self) -> anyhow::Result<ParquetFile> {
        let ended = self.previous.take().and_then(|thread| thread.join().ok());
        Ok(ended.ok_or_else(|| anyhow::anyhow!("a row group could not be written"))??)
    }
}

fn write_group(mut file: ParquetFile, columns: Vec<Column>) -> Result<ParquetFile> {
    let mut group = file.next_row_group()?;
    for column in columns {
        let mut writer = group.next_column()?.expect("the schema has one for each");
        column.write(writer.untyped())?;
        writer.close()?;
    }
    group.close()?;
    Ok(file)
}

impl Column {
    /// Returns the memory that the value takes.
    fn push(&mut self, scalar: &Scalar) -> usize {
        self.levels.push(i16::from(!matches!(scalar, Scalar::Null)));
        let length = self.bytes.len();
        match scalar {
            Scalar::Null => return size_of::<i16>(),
            Scalar::Integer(_) => {}
            Scalar::Decimal(number) => self.bytes.extend(number.to_be_bytes()),
            Scalar::Text(text) => self.bytes.extend(text.as_bytes()),
            Scalar::Bytes(bytes) => self.bytes.extend(bytes),
        }
        self.numbers.push(scalar.integer().unwrap_or(self.bytes.len() as i64));
        size_of::<i16>() + size_of::<i64>() + self.bytes.len() - length
    }

    fn write(self, writer: &mut ColumnWriter) -> Result<()> {
        let (levels, numbers, bytes) = (&self.levels, self.numbers.into_iter(), Bytes::from(self.bytes));
        let mut start = 0;
        let array = |end: i64| ByteArray::from(bytes.slice(std::mem::replace(&mut start, end as usize)..end as usize));
        match writer {
            ColumnWriter::Int64ColumnWriter(writer) => write_values(writer, levels, numbers),
            ColumnWriter::Int32ColumnWriter(writer) => {
                write_values(writer, levels, numbers.map(|number| number as i32))
            }
            ColumnWriter::BoolColumnWriter(writer) => write_values(writer, levels, numbers.map(|number| number != 0)),
            ColumnWriter::ByteArrayColumnWriter(writer) => write_values(writer, levels, numbers.map(array)),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                write_values(writer, levels, numbers.map(array).map(Into::into))
            }
            _ => unreachable!("no type is declared as another"),
        }
    }
}

fn write_values<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    levels: &[i16],
    values: impl Iterator<Item = T::T>,
) -> Result<()> {
    writer.write_batch(&Vec::from_iter(values), Some(levels), None).map(drop)
}
