//! The spool's file format.
//!
//! A file starts with `HMSPOOL` and a version byte. Each frame is three little-endian 32-bit
//! numbers (the length of its payload, the CRC-32 of that length, the CRC-32 of the payload), then
//! the payload in the postcard encoding. `stored.rs` and `earlier.rs` have each version's payload.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub const HEADER: &[u8; 8] = b"HMSPOOL\x05";
const VERSION_AT: usize = HEADER.len() - 1;

#[derive(Debug, PartialEq)]
pub enum Frame<T> {
    Whole(T),
    /// The end of the file. A last frame that a crash cut short was never acknowledged.
    End,
    /// Bytes that fail their check. Whole frames may follow.
    Damaged,
}

impl<T> Frame<T> {
    /// A payload that `convert` cannot make sense of is damaged.
    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Frame<U> {
        match self {
            Self::Whole(value) => convert(value).map_or(Frame::Damaged, Frame::Whole),
            Self::End => Frame::End,
            Self::Damaged => Frame::Damaged,
        }
    }
}

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let payload = postcard::to_stdvec(value).map_err(io::Error::other)?;
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?.to_le_bytes();
    let checks = [crc32fast::hash(&length), crc32fast::hash(&payload)].map(u32::to_le_bytes);
    Ok([&length, checks.as_flattened(), &payload].concat())
}

/// Gives the file's version. Fails on another kind or a later version, which must be left as it is.
pub fn read_header(file: &mut impl Read) -> io::Result<u8> {
    let header = read_up_to(file, HEADER.len() as u64)?;
    let version = header.get(VERSION_AT).copied().unwrap_or(HEADER[VERSION_AT]);
    if HEADER.starts_with(&header[..header.len().min(VERSION_AT)]) && (1..=HEADER[VERSION_AT]).contains(&version) {
        return Ok(version);
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, "it is not in a spool format that this release knows"))
}

pub fn read<T: DeserializeOwned>(file: &mut impl Read) -> io::Result<Frame<T>> {
    let head = read_up_to(file, 12)?;
    let &[length, length_check, payload_check] = head.as_chunks::<4>().0 else { return Ok(Frame::End) };
    let passes = |bytes: &[u8], check: [u8; 4]| crc32fast::hash(bytes).to_le_bytes() == check;
    if !passes(&length, length_check) {
        // Without a length there is no finding the next frame.
        io::copy(file, &mut io::sink())?;
        return Ok(Frame::Damaged);
    }
    let length = u64::from(u32::from_le_bytes(length));
    let payload = read_up_to(file, length)?;
    if (payload.len() as u64) < length {
        return Ok(Frame::End);
    }
    let value = passes(&payload, payload_check).then(|| postcard::from_bytes(&payload).ok());
    Ok(value.flatten().map_or(Frame::Damaged, Frame::Whole))
}

fn read_up_to(file: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_cut_anywhere_ends_the_file_and_spares_the_one_before() {
        let (first, second) = (encode(&"first").unwrap(), encode(&"second").unwrap());
        for kept in 0..second.len() {
            let bytes = [&first, &second[..kept]].concat();
            let mut file = bytes.as_slice();
            assert_eq!(read(&mut file).unwrap(), Frame::Whole("first".to_owned()));
            assert_eq!(read::<String>(&mut file).unwrap(), Frame::End);
        }
    }

    #[test]
    fn any_changed_byte_is_noticed() {
        let frame = encode(&"first").unwrap();
        for at in 0..frame.len() {
            let mut bytes = frame.clone();
            bytes[at] ^= 0x10;
            assert_eq!(read::<String>(&mut bytes.as_slice()).unwrap(), Frame::Damaged, "{at}");
        }
    }

    #[test]
    fn a_later_version_is_refused() {
        assert_eq!(read_header(&mut b"HMSPOOL\x01".as_slice()).unwrap(), 1);
        assert_eq!(read_header(&mut b"HMSPOOL\x02".as_slice()).unwrap(), 2);
        assert_eq!(read_header(&mut b"HMSPOOL\x03".as_slice()).unwrap(), 3);
        assert_eq!(read_header(&mut b"HMSPOOL\x04".as_slice()).unwrap(), 4);
        assert_eq!(read_header(&mut b"HMSPOOL\x05".as_slice()).unwrap(), 5);
        assert!(read_header(&mut b"HMSPOOL\x06".as_slice()).is_err());
    }
}
