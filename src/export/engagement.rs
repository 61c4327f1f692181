//! `engagement.parquet`: a row for each report. They have a file of their own, so that a row of `detail.parquet`
//! without an event is always a page view.

use std::path::Path;

use anyhow::Context;
use chrono::NaiveDate;

use super::parquet::{self, Schema, Type};
use super::postgres::SiteWriter;
use super::scalar::Scalar;
use super::who_and_when::{self, WhoAndWhen};
use crate::detail::StoredRecord;
use crate::record::{Dimension, Engagement, Value};

pub const FILE: &str = "engagement.parquet";

pub fn schema() -> Schema {
    who_and_when::schema_with([
        ("page", Type::Text),
        ("engaged_ms", Type::Integer),
        ("scroll", Type::Integer),
        ("lcp", Type::Integer),
        ("inp", Type::Integer),
        ("cls", Type::Decimal(Engagement::CLS_PLACES)),
    ])
}

pub fn scalars_of<'a>(
    date: NaiveDate,
    stored: &'a StoredRecord,
    report: Engagement,
) -> impl Iterator<Item = Scalar<'a>> {
    let page = Scalar::unless_empty(stored.record.values.first().map_or("", |page| &page.text));
    let whole = [report.engaged_ms, report.scroll, report.lcp, report.inp]
        .map(|figure| figure.map_or(Scalar::Null, |figure| Scalar::Integer(figure.into())));
    let cls = report.cls.map_or(Scalar::Null, |cls| Scalar::Decimal(cls.into()));
    who_and_when::scalars_of(date, stored).into_iter().chain([page]).chain(whole).chain([cls])
}

pub async fn read(writer: &mut SiteWriter<'_>, folder: &Path) -> anyhow::Result<()> {
    for (row, scalars) in (1..).zip(parquet::read(&folder.join(FILE), &schema())?) {
        let scalars = scalars?;
        let (WhoAndWhen { date, device, mut record }, rest) = who_and_when::read(&scalars, FILE, row)?;
        let [page, engaged_ms, scroll, lcp, inp, cls] = rest else { unreachable!("the schema has these") };
        let figure = |scalar: &Scalar| {
            let number = scalar.integer().map(i128::from).or(scalar.decimal());
            number.map(u32::try_from).transpose().with_context(|| format!("row {row} of {FILE} has a wrong figure"))
        };
        record.values.extend(page.text().map(|page| Value::new(Dimension::Page, page)));
        record.engagement = Some(Engagement {
            engaged_ms: figure(engaged_ms)?,
            scroll: figure(scroll)?,
            lcp: figure(lcp)?,
            inp: figure(inp)?,
            cls: figure(cls)?,
        });
        writer.add_detail(date, device, &record).await?;
    }
    Ok(())
}
