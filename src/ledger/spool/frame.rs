//! The spool's file format.
//!
//! A file starts with `HMSPOOL` and a version byte. Each frame is three little-endian 32-bit
//! numbers (the length of its payload, the CRC-32 of that length, the CRC-32 of the payload), then
//! the payload in the postcard encoding. `stored.rs` has the payload. Zeros may follow the last frame.

use std::io::{self, Read};

use serde::Serialize;

pub const HEADER: &[u8; 8] = b"HMSPOOL\x06";
const HEAD_BYTES: usize = 12;
/// A disk writes this much wholly or not at all.
const SECTOR_BYTES: usize = 512;
const USUAL_BYTES: usize = 8 << 10;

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
    let mut frame = Vec::with_capacity(USUAL_BYTES);
    frame.resize(HEAD_BYTES, 0);
    let mut frame = postcard::to_extend(value, frame).map_err(io::Error::other)?;
    let (head, payload) = frame.split_at_mut(HEAD_BYTES);
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    let numbers = [length, crc32fast::hash(&length.to_le_bytes()), crc32fast::hash(payload)];
    head.copy_from_slice(numbers.map(u32::to_le_bytes).as_flattened());
    Ok(frame)
}

/// Fails on a file of another kind or version, which must be left as it is.
pub fn read_header(file: &mut impl Read) -> io::Result<()> {
    let header = read_up_to(file, HEADER.len() as u64)?;
    if header.iter().all(|byte| *byte == 0) {
        // A power cut came before the file's first sync.
        return io::copy(file, &mut io::sink()).map(drop);
    }
    if HEADER.starts_with(&header) {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, "it is not in a spool format that this release knows"))
}

/// Gives the next payload.
pub fn read(file: &mut impl Read) -> io::Result<Frame<Vec<u8>>> {
    let Ok(head) = <[u8; HEAD_BYTES]>::try_from(read_up_to(file, HEAD_BYTES as u64)?) else { return Ok(Frame::End) };
    let Some(length) = payload_length(&head).map(u64::from) else {
        // Without a length there is no finding the next frame.
        io::copy(file, &mut io::sink())?;
        // A power cut can leave zeros where a frame was never synced.
        return Ok(if head == [0; HEAD_BYTES] { Frame::End } else { Frame::Damaged });
    };
    let payload = read_up_to(file, length)?;
    if (payload.len() as u64) < length {
        return Ok(Frame::End);
    }
    let [.., a, b, c, d] = head;
    Ok(if passes(&payload, [a, b, c, d]) { Frame::Whole(payload) } else { Frame::Damaged })
}

/// Whether the damaged frame at `start` was being written over zeros when a crash came: it is the last frame, and its
/// part of some sector is still zeros.
pub fn is_torn(file: &[u8], start: usize) -> bool {
    let are_zeros = |bytes: &[u8]| bytes.iter().all(|byte| *byte == 0);
    let length = file[start..].first_chunk().and_then(payload_length).unwrap_or(0);
    let Some((up_to_end, after)) = file.split_at_checked(start + HEAD_BYTES + length as usize) else { return false };
    let later_sectors = up_to_end.get(start.next_multiple_of(SECTOR_BYTES)..).unwrap_or_default();
    are_zeros(after) && later_sectors.chunks(SECTOR_BYTES).any(are_zeros)
}

/// `None` if the length fails its check.
fn payload_length(head: &[u8; HEAD_BYTES]) -> Option<u32> {
    let &[length, check, _] = head.as_chunks::<4>().0 else { return None };
    passes(&length, check).then(|| u32::from_le_bytes(length))
}

fn passes(bytes: &[u8], check: [u8; 4]) -> bool {
    crc32fast::hash(bytes).to_le_bytes() == check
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
            assert_eq!(read(&mut file).unwrap(), Frame::Whole(b"\x05first".to_vec()));
            assert_eq!(read(&mut file).unwrap(), Frame::End);
        }
    }

    #[test]
    fn any_changed_byte_is_noticed() {
        let frame = encode(&"first").unwrap();
        for at in 0..frame.len() {
            let mut bytes = frame.clone();
            bytes[at] ^= 0x10;
            assert_eq!(read(&mut bytes.as_slice()).unwrap(), Frame::Damaged, "{at}");
        }
    }

    #[test]
    fn a_last_frame_with_an_unwritten_sector_is_torn_and_one_with_a_changed_byte_is_not() {
        let frame = encode(&"a".repeat(1600)).unwrap();
        for start in [8, 500, 506, 511, 512] {
            let file = [vec![1; start], frame.clone(), vec![0; 2000]].concat();
            for kept in [512, 1024, 1536].into_iter().filter(|kept| *kept > start) {
                let mut torn = file.clone();
                torn[kept..].fill(0);
                assert_eq!(read(&mut &torn[start..]).unwrap(), Frame::Damaged);
                assert!(is_torn(&torn, start), "{start} {kept}");
                assert!(!is_torn(&[torn, frame.clone()].concat(), start), "{start} {kept}");
            }
            for at in [0, 5, 10, 700, frame.len() - 1] {
                let mut changed = file.clone();
                changed[start + at] ^= 0x10;
                assert!(!is_torn(&changed, start), "{start} {at}");
            }
        }
    }

    #[test]
    fn only_this_version_is_read() {
        let is_read = |byte: u8| read_header(&mut [b"HMSPOOL".as_slice(), &[byte]].concat().as_slice()).is_ok();
        assert_eq!([5, 6, 7].map(is_read), [false, true, false]);
    }
}
