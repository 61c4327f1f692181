//! Whatever follows whole frames in a spool file, they are read back, and reading ends.
#![no_main]

#[path = "../../src/ledger/spool/frame.rs"]
mod frame;

use frame::Frame;

type Payload = Vec<(i64, String)>;

libfuzzer_sys::fuzz_target!(|input: (Vec<Payload>, &[u8], &[u8])| {
    let (whole, payload, tail) = input;
    let _ = frame::read_header(&mut &*tail);

    let mut bytes = frame::HEADER.to_vec();
    bytes.extend(whole.iter().flat_map(|value| frame::encode(value).unwrap()));
    // Any payload under the right checksums, which chance would not find.
    let length = (payload.len() as u32).to_le_bytes();
    bytes.extend([length, crc32fast::hash(&length).to_le_bytes(), crc32fast::hash(payload).to_le_bytes()].concat());
    bytes.extend([payload, tail].concat());

    let mut file = bytes.as_slice();
    frame::read_header(&mut file).unwrap();
    for value in whole {
        assert_eq!(frame::read(&mut file).unwrap(), Frame::Whole(postcard::to_stdvec(&value).unwrap()));
    }
    while frame::read(&mut file).unwrap() != Frame::End {}
    assert!(file.is_empty());
});
