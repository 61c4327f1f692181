//! The first columns of the files of rows and of reports.

use anyhow::{Context, bail};
use chrono::NaiveDate;

use super::parquet::{Schema, Type};
use super::scalar::Scalar;
use crate::detail::StoredRecord;
use crate::record::{Record, User};

const COLUMNS: [(&str, Type); 5] = [
    ("date", Type::Date),
    ("time", Type::Time),
    ("visitor", Type::Unsigned),
    ("user", Type::Unsigned),
    ("user_is_trusted", Type::Boolean),
];

pub struct WhoAndWhen {
    pub date: NaiveDate,
    pub device: u64,
    /// Has the time and the user.
    pub record: Record<'static>,
}

pub fn schema_with<'a>(others: impl IntoIterator<Item = (&'a str, Type)>) -> Schema {
    COLUMNS.into_iter().chain(others).map(|(name, kind)| (name.to_owned(), kind)).collect()
}

pub fn scalars_of<'a>(
    date: NaiveDate,
    StoredRecord { device, record, .. }: &StoredRecord,
) -> [Scalar<'a>; COLUMNS.len()] {
    [
        Scalar::Integer(date.to_epoch_days().into()),
        Scalar::Integer(record.at_millis),
        Scalar::Integer(device.cast_signed()),
        record.user.map_or(Scalar::Null, |user| Scalar::Integer(user.hash.cast_signed())),
        record.user.map_or(Scalar::Null, |user| Scalar::Integer(user.is_trusted.into())),
    ]
}

/// Also returns the row's other columns.
pub fn read<'a>(scalars: &'a [Scalar<'a>], file: &str, row: u64) -> anyhow::Result<(WhoAndWhen, &'a [Scalar<'a>])> {
    let [Scalar::Integer(days), Scalar::Integer(time), Scalar::Integer(device), user, is_trusted, rest @ ..] = scalars
    else {
        bail!("row {row} of {file} lacks its date, its time or its visitor");
    };
    let date = NaiveDate::from_epoch_days(*days as i32).context("a date is out of range")?;
    let user =
        user.integer().map(|user| User { hash: user.cast_unsigned(), is_trusted: is_trusted.integer() == Some(1) });
    let record = Record { at_millis: *time, user, ..Record::default() };
    Ok((WhoAndWhen { date, device: device.cast_unsigned(), record }, rest))
}
