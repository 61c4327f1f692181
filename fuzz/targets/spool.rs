//! Whatever follows whole records in a spool file, they are read back, and reading ends.
#![no_main]

#[path = "../../src/engine/spool/record.rs"]
mod record;

use record::Record;

type Payload = Vec<(i64, String)>;

libfuzzer_sys::fuzz_target!(|input: (Vec<Payload>, &[u8], &[u8])| {
    let (whole, payload, tail) = input;
    let _ = record::read_header(&mut &*tail);

    let mut bytes = record::HEADER.to_vec();
    bytes.extend(whole.iter().flat_map(|value| record::encode(value).unwrap()));
    // Any payload under the right checksums, which chance would not find.
    let length = (payload.len() as u32).to_le_bytes();
    bytes.extend([length, crc32fast::hash(&length).to_le_bytes(), crc32fast::hash(payload).to_le_bytes()].concat());
    bytes.extend([payload, tail].concat());

    let mut file = bytes.as_slice();
    record::read_header(&mut file).unwrap();
    for value in whole {
        assert_eq!(record::read(&mut file).unwrap(), Record::Whole(value));
    }
    while record::read::<Payload>(&mut file).unwrap() != Record::End {}
    assert!(file.is_empty());
});
