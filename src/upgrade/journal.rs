//! Chunks of the journal in version 2, which release 0.2.0 wrote to Redis and to its spool. Their records are like
//! today's, except that they have no [`VisitorOrigin`].

use super::spelling::current_name;
use crate::record::chunk::StoredRecord;
use crate::record::{Record, VisitorOrigin};
use crate::series;

pub const OLD_VERSION: u8 = 2;

/// Gives `None` for a damaged chunk.
pub fn decode(chunk: &[u8]) -> Option<Vec<Record<'_>>> {
    let (mut records, mut rest) = (Vec::new(), chunk.strip_prefix(&[OLD_VERSION])?);
    while !rest.is_empty() {
        let stored: StoredRecord;
        (stored, rest) = postcard::take_from_bytes(rest).ok()?;
        let mut record = stored.into_record()?;
        if record.has_detail {
            record.visitor_origin = VisitorOrigin::Unknown;
        }
        for value in &mut record.values {
            if let Some(name) = current_name(series::top_list(value.dimension), &value.text) {
                value.text = name.into();
            }
        }
        records.push(record);
    }
    Some(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Dimension, Property, Value};

    #[test]
    fn a_record_of_version_2_keeps_all_its_parts() {
        let chunk = "02 f6a9c8aef065 808690850d 0102030405060708 02 0001022f61 0d0003627579 01 017002c3a9 0101 01";
        let chunk = hex::decode(chunk.replace(' ', "")).unwrap();
        let purchase = Record {
            at_millis: 1_750_248_000_123,
            day: 1_750_204_800,
            visitor: 0x0807_0605_0403_0201,
            visitor_origin: VisitorOrigin::Unknown,
            values: vec![
                Value { is_other: true, ..Value::new(Dimension::Page, "/a") },
                Value::new(Dimension::Event, "buy"),
            ],
            properties: vec![Property { name: "p".into(), text: "é".into() }],
            amount: Some(-1),
            has_detail: true,
        };
        assert_eq!(decode(&chunk), Some(vec![purchase]));
        assert_eq!(decode(&chunk[..chunk.len() - 1]), None);
    }
}
