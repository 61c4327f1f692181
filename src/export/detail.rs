//! `detail.parquet`: a row for each page view and event.

use std::path::Path;

use anyhow::{Context, bail};
use chrono::NaiveDate;
use indicatif::ProgressBar;
use serde_json::Map;

use super::parquet;
use super::parquet::{Schema, Type, Writer};
use super::postgres::MovingIn;
use super::scalar::Datum;
use crate::detail::{Part, Parts, Table, all_detail};
use crate::ledger::Snapshot;
use crate::record::{Dimension, Property, Record, Value};

pub const FILE: &str = "detail.parquet";

/// A row's place in its table, and the number of its visit in the file.
struct Place {
    row: usize,
    visit: usize,
    visit_number: i64,
}

fn schema() -> Schema {
    let mut schema = vec![
        ("date", Type::Date),
        ("time", Type::Time),
        ("visitor", Type::Unsigned),
        ("visit", Type::Integer),
        ("value", Type::Amount),
        ("props", Type::Json),
    ];
    schema.extend(Dimension::ALL.map(|dimension| (dimension.name(), Type::Text)));
    schema
}

/// Gives the number of rows. Those before `first_kept` have expired, and without it all have.
pub async fn write(
    snapshot: &mut Snapshot,
    first_kept: Option<NaiveDate>,
    folder: &Path,
    bar: &ProgressBar,
) -> anyhow::Result<u64> {
    let mut writer = Writer::create(&folder.join(FILE), &schema())?;
    let mut parts = match first_kept {
        Some(date) => all_detail(snapshot, date).await?,
        None => Parts::default(),
    };
    let mut rows = 0;
    while let Some(Part { date, table, visit_numbers }) = parts.next(snapshot).await? {
        for (visit, visit_number) in visit_numbers.into_iter().enumerate() {
            for row in table.rows_of(visit) {
                writer.push(data_of(&table, date, Place { row, visit, visit_number }))?;
            }
        }
        rows += table.row_count() as u64;
        bar.inc(table.row_count() as u64);
    }
    writer.finish()?;
    Ok(rows)
}

/// What belongs to a visit is repeated in each of its rows.
fn data_of(table: &Table, date: NaiveDate, Place { row, visit, visit_number }: Place) -> Vec<Datum> {
    let mut data = vec![
        Datum::Integer(date.to_epoch_days().into()),
        Datum::Integer(Table::origin(date) + i64::from(table.time(visit, row))),
        Datum::Integer(table.visitors[visit].cast_signed()),
        Datum::Integer(visit_number),
        table.amount(row).map_or(Datum::Null, Datum::Integer),
        properties_of(table, row),
    ];
    for dimension in Dimension::ALL {
        let texts = table.texts(dimension);
        data.push(match texts.code(if dimension.is_of_a_row() { row } else { visit }) {
            0 => Datum::Null,
            code => Datum::Text(texts.dictionary.value(code).to_owned()),
        });
    }
    data
}

fn properties_of(table: &Table, row: usize) -> Datum {
    let properties = &table.properties;
    let mut object = Map::new();
    for position in properties.positions_of(row..row + 1) {
        let [name, text] =
            [&properties.names, &properties.values].map(|texts| texts.dictionary.value(texts.code(position)));
        object.insert(name.to_owned(), text.into());
    }
    if object.is_empty() { Datum::Null } else { Datum::Text(serde_json::Value::Object(object).to_string()) }
}

pub fn check_columns(folder: &Path) -> anyhow::Result<()> {
    parquet::check_columns(&folder.join(FILE), &schema())
}

/// Gives the number of rows.
pub async fn read(moving_in: &mut MovingIn<'_>, folder: &Path) -> anyhow::Result<u64> {
    let mut rows = 0;
    for data in parquet::read(&folder.join(FILE), &schema())? {
        let data = data?;
        rows += 1;
        let [
            Datum::Integer(days),
            Datum::Integer(time),
            Datum::Integer(visitor),
            _visit,
            amount,
            properties,
            texts @ ..,
        ] = data.as_slice()
        else {
            bail!("row {rows} of {FILE} lacks its date, its time or its visitor");
        };
        let date = NaiveDate::from_epoch_days(*days as i32).context("a date is out of range")?;
        let values = Dimension::ALL.into_iter().zip(texts);
        let record = Record {
            at_millis: *time,
            values: values.filter_map(|(dimension, datum)| Some(Value::new(dimension, datum.text()?))).collect(),
            properties: properties.text().map(properties_in).transpose()?.unwrap_or_default(),
            amount: amount.integer(),
            ..Record::default()
        };
        moving_in.add_detail(date, visitor.cast_unsigned(), &record).await?;
    }
    Ok(rows)
}

fn properties_in(json: &str) -> serde_json::Result<Vec<Property<'static>>> {
    let object: Map<String, serde_json::Value> = serde_json::from_str(json)?;
    let property = |(name, text): (String, serde_json::Value)| Property {
        name: name.into(),
        text: text.as_str().unwrap_or_default().to_owned().into(),
    };
    Ok(object.into_iter().map(property).collect())
}
