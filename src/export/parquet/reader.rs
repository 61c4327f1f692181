//! Reads a Parquet file row by row, and decodes only the columns that are asked for.

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::{ROWS_PER_BATCH, Schema, Type};
use crate::export::scalar::Scalar;
use crate::progress;

struct Rows {
    file: SerializedFileReader<File>,
    /// `None` for a column that the file lacks.
    columns: Vec<Option<Column>>,
    next_group: usize,
    left_in_group: i64,
}

struct Column {
    position: usize,
    description: ColumnDescPtr,
    kind: Type,
    /// Of the current row group.
    reader: Option<ColumnReader>,
    buffered: VecDeque<Scalar<'static>>,
}

/// The names of a file's columns. One that `known` lacks is an error, because skipping it would lose data.
pub fn column_names(path: &Path, known: &Schema) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for column in SerializedFileReader::new(File::open(path)?)?.metadata().file_metadata().schema_descr().columns() {
        let (path, name) = (path.display(), column.path().string());
        ensure!(
            known.iter().any(|(known, _)| *known == name),
            "{path} has the unknown column {name:?}: import it with the release of hitmeter that made it"
        );
        ensure!(!names.contains(&name), "{path} has the column {name:?} twice");
        names.push(name);
    }
    Ok(names)
}

/// Reads a file's rows, with their fields in the schema's order, and shows a progress bar.
///
/// Columns are matched by name. A column that the file lacks is null, so an older export opens.
pub fn read(
    path: &Path,
    schema: &Schema,
) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Vec<Scalar<'static>>>> + use<>> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let metadata = file.metadata().file_metadata();
    let column = |(name, kind): &(String, Type)| {
        let position = metadata.schema_descr().columns().iter().position(|column| column.path().string() == *name)?;
        let description = metadata.schema_descr().column(position);
        Some(Column { position, description, kind: *kind, reader: None, buffered: VecDeque::new() })
    };
    let bar = progress::rows_bar(path.display().to_string(), Some(metadata.num_rows() as u64));
    let mut rows = Rows { columns: schema.iter().map(column).collect(), file, next_group: 0, left_in_group: 0 };
    Ok(bar.wrap_iter(std::iter::from_fn(move || rows.next().transpose())))
}

impl Rows {
    fn next(&mut self) -> anyhow::Result<Option<Vec<Scalar<'static>>>> {
        while self.left_in_group <= 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            for column in self.columns.iter_mut().flatten() {
                column.reader = Some(group.get_column_reader(column.position)?);
            }
            (self.next_group, self.left_in_group) = (self.next_group + 1, group.metadata().num_rows());
        }
        self.left_in_group -= 1;
        let mut row = Vec::with_capacity(self.columns.len());
        for column in &mut self.columns {
            row.push(column.as_mut().map_or(Ok(Scalar::Null), Column::next)?);
        }
        Ok(Some(row))
    }
}

impl Column {
    fn next(&mut self) -> anyhow::Result<Scalar<'static>> {
        if self.buffered.is_empty() {
            self.buffered = self.next_batch()?;
        }
        self.buffered.pop_front().with_context(|| format!("the column {} lacks rows", self.description.name()))
    }

    fn next_batch(&mut self) -> anyhow::Result<VecDeque<Scalar<'static>>> {
        let (column, kind) = (&*self.description, self.kind);
        let of_bytes = |bytes: &[u8]| match kind {
            Type::Text | Type::Json => Some(Scalar::Text(str::from_utf8(bytes).ok()?.to_owned().into())),
            Type::Bytes => Some(Scalar::Bytes(bytes.to_vec())),
            Type::Decimal(places) if bytes.len() <= size_of::<i128>() && is_decimal(column) => {
                let sign = i128::from(bytes.first()?.cast_signed() >> 7);
                rescaled(bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte)), column, places)
            }
            _ => None,
        };
        let of_integer = |number: i64| match kind {
            Type::Decimal(places) => rescaled(number.into(), column, places),
            Type::Time if !is_in_milliseconds(column) => None,
            Type::Integer | Type::Unsigned | Type::Date | Type::Time if !is_decimal(column) => {
                Some(Scalar::Integer(number))
            }
            _ => None,
        };
        let of_truth = |truth: bool| matches!(kind, Type::Boolean).then_some(Scalar::Integer(truth.into()));
        match &mut self.reader {
            Some(ColumnReader::BoolColumnReader(reader)) => batch(reader, column, of_truth),
            Some(ColumnReader::Int32ColumnReader(reader)) => batch(reader, column, |number| of_integer(number.into())),
            Some(ColumnReader::Int64ColumnReader(reader)) => batch(reader, column, of_integer),
            Some(ColumnReader::ByteArrayColumnReader(reader)) => batch(reader, column, |bytes| of_bytes(bytes.data())),
            Some(ColumnReader::FixedLenByteArrayColumnReader(reader)) => {
                batch(reader, column, |bytes| of_bytes(bytes.data()))
            }
            _ => bail!(wrong_type(column)),
        }
    }
}

/// `scalar_of` gives `None` for a value that the column cannot have.
fn batch<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    scalar_of: impl Fn(T::T) -> Option<Scalar<'static>>,
) -> anyhow::Result<VecDeque<Scalar<'static>>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = reader.read_records(ROWS_PER_BATCH, Some(&mut levels), None, &mut values)?;
    let mut values = values.into_iter();
    // A column that cannot be null has no levels.
    let scalar = |row: usize| match levels.get(row) {
        Some(0) => Some(Scalar::Null),
        _ => scalar_of(values.next()?),
    };
    (0..rows).map(scalar).collect::<Option<_>>().with_context(|| wrong_type(column))
}

fn wrong_type(column: &ColumnDescriptor) -> String {
    format!("the column {} has another type than an export's", column.name())
}

fn is_decimal(column: &ColumnDescriptor) -> bool {
    column.converted_type() == ConvertedType::DECIMAL
}

fn is_in_milliseconds(column: &ColumnDescriptor) -> bool {
    match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => timestamp.unit == TimeUnit::MILLIS,
        _ => column.converted_type() != ConvertedType::TIMESTAMP_MICROS,
    }
}

/// A file says how many places its numbers have. More than `places` would be lost.
fn rescaled(number: i128, column: &ColumnDescriptor, places: u32) -> Option<Scalar<'static>> {
    let more_places = places.checked_sub(column.type_scale().max(0) as u32)?;
    number.checked_mul(10_i128.pow(more_places)).map(Scalar::Decimal)
}
