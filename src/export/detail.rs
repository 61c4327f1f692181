//! `detail.parquet`: a row for each page view and event.
//!
//! A dimension of a visit has two columns. The one of its name has the visit's value, for those who query the file. An
//! import reads the other, which has the row's own value, since visits are cut by those.

use std::path::Path;

use chrono::NaiveDate;
use serde::Serializer;
use serde_json::Map;

use super::parquet::{self, Schema, Type};
use super::postgres::SiteWriter;
use super::scalar::Scalar;
use super::who_and_when::{self, WhoAndWhen};
use crate::detail::{StoredRecord, Visit};
use crate::record::{Dimension, Property, Record, Value};

pub const FILE: &str = "detail.parquet";

/// Changes a row on its way in. It also gets the number of the row's visit.
pub type AmendRow<'a> = &'a mut (dyn FnMut(&mut Record, Option<i64>) + Send);

pub fn schema() -> Schema {
    let own_names = Dimension::per_visit().map(own_name);
    schema_with(Dimension::ALL.into_iter().map(|dimension| dimension.name().to_owned()).chain(own_names))
}

fn schema_with(texts: impl Iterator<Item = String>) -> Schema {
    let mut schema = who_and_when::schema_with([
        ("visit", Type::Integer),
        ("passive", Type::Boolean),
        ("value", Type::Decimal(Record::AMOUNT_PLACES)),
        ("props", Type::Json),
    ]);
    schema.extend(texts.map(|name| (name, Type::Text)));
    schema
}

fn own_name(dimension: Dimension) -> String {
    format!("row_{}", dimension.name())
}

pub fn scalars_of<'a>(
    date: NaiveDate,
    stored: &'a StoredRecord,
    visit: Option<&'a Visit>,
) -> impl Iterator<Item = Scalar<'a>> {
    let record = &stored.record;
    let others = [
        visit.map_or(Scalar::Null, |visit| Scalar::Integer(visit.number)),
        Scalar::Integer(record.is_passive.into()),
        record.amount.map_or(Scalar::Null, Scalar::Decimal),
        properties_of(record),
    ];
    let mut own = [""; Dimension::ALL.len()];
    record.values.iter().for_each(|value| own[value.dimension as usize] = &value.text);
    let mut of_visit = visit.into_iter().flat_map(|visit| visit.values.iter()).map(String::as_str);
    let named = Dimension::ALL.map(|of| if of.is_per_row() { own[of as usize] } else { of_visit.next().unwrap_or("") });
    let texts = named.into_iter().chain(Dimension::per_visit().map(move |dimension| own[dimension as usize]));
    who_and_when::scalars_of(date, stored).into_iter().chain(others).chain(texts.map(Scalar::unless_empty))
}

fn properties_of(record: &Record) -> Scalar<'static> {
    if record.properties.is_empty() {
        return Scalar::Null;
    }
    let members = record.properties.iter().map(|property| (&*property.name, &*property.text));
    let mut json = serde_json::Serializer::new(Vec::new());
    json.collect_map(members).expect("plain texts");
    Scalar::Bytes(json.into_inner())
}

/// Imports the file, and returns the number of rows.
pub async fn read(writer: &mut SiteWriter<'_>, folder: &Path, amend: AmendRow<'_>) -> anyhow::Result<u64> {
    let (path, mut rows) = (folder.join(FILE), 0);
    let found = parquet::column_names(&path, &schema())?;
    let column = |of: Dimension| Some(own_name(of)).filter(|own| found.contains(own)).unwrap_or(of.name().to_owned());
    for scalars in parquet::read(&path, &schema_with(Dimension::ALL.into_iter().map(column)))? {
        let scalars = scalars?;
        rows += 1;
        let (WhoAndWhen { date, device, mut record }, rest) = who_and_when::read(&scalars, FILE, rows)?;
        let [visit, passive, amount, properties, texts @ ..] = rest else { unreachable!("the schema has these") };
        let values = Dimension::ALL.into_iter().zip(texts);
        record.values = values.filter_map(|(dimension, scalar)| Some(Value::new(dimension, scalar.text()?))).collect();
        record.properties = properties.text().map(properties_in).transpose()?.unwrap_or_default();
        (record.amount, record.is_passive) = (amount.decimal(), passive.integer() == Some(1));
        amend(&mut record, visit.integer());
        writer.add_detail(date, device, &record).await?;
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
