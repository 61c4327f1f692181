//! Reads sketches in Redis's own format. A 16-byte header holds `HYLL`, the encoding, three spare bytes and
//! a cached estimate, whose top bit marks it stale. The registers follow in one of two encodings:
//!
//! - dense: six bits each, least significant first;
//! - sparse: runs, as `00xxxxxx` (x + 1 zeros), `01xxxxxx xxxxxxxx` (x + 1 zeros) or `1vvvvvxx`
//!   (x + 1 registers of rank v + 1).

use super::builder::SketchBuilder;
use super::hash::Register;
use super::{Corrupt, MAX_RANK, REGISTERS, Sketch, Union};

const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const DENSE_BYTES: usize = REGISTERS / 4 * 3;
/// Redis's default for `hll-sparse-max-bytes`.
#[cfg(test)]
const SPARSE_BYTES: usize = 3000;

impl Sketch {
    pub fn from_hyll(bytes: &[u8]) -> Result<Self, Corrupt> {
        match bytes.split_first_chunk::<16>().ok_or(Corrupt)? {
            ([b'H', b'Y', b'L', b'L', DENSE, ..], body) if body.len() == DENSE_BYTES => read_dense(body),
            ([b'H', b'Y', b'L', b'L', SPARSE, ..], body) => read_sparse(body),
            _ => Err(Corrupt),
        }
    }
}

#[cfg(test)]
impl Union {
    pub fn to_hyll(&self) -> Vec<u8> {
        let (encoding, body) = self.sparse_body().map_or_else(|| (DENSE, self.dense_body()), |body| (SPARSE, body));
        [b"HYLL".as_slice(), &[encoding, 0, 0, 0], &(1u64 << 63).to_le_bytes(), &body].concat()
    }

    fn dense_body(&self) -> Vec<u8> {
        let pack = |ranks: &[u8; 4]| {
            let bits = ranks.iter().rev().fold(0, |bits, rank| bits << 6 | u32::from(*rank));
            bits.to_le_bytes().into_iter().take(3)
        };
        self.ranks.as_chunks::<4>().0.iter().flat_map(pack).collect()
    }

    fn sparse_body(&self) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        let mut next = 0;
        for Register { index, rank } in self.set_registers() {
            let index = usize::from(index);
            if rank > 32 || body.len() > SPARSE_BYTES {
                return None;
            }
            push_zeros(&mut body, index - next);
            body.push(0x80 | (rank - 1) << 2);
            next = index + 1;
        }
        push_zeros(&mut body, REGISTERS - next);
        Some(body)
    }
}

#[cfg(test)]
fn push_zeros(body: &mut Vec<u8>, zeros: usize) {
    match zeros {
        0 => {}
        1..=64 => body.push(zeros as u8 - 1),
        _ => body.extend((0x4000 | (zeros as u16 - 1)).to_be_bytes()),
    }
}

fn read_dense(body: &[u8]) -> Result<Sketch, Corrupt> {
    let mut union = Union::default();
    for (ranks, &[a, b, c]) in union.ranks.as_chunks_mut::<4>().0.iter_mut().zip(body.as_chunks::<3>().0) {
        let bits = u32::from_le_bytes([a, b, c, 0]);
        *ranks = [0, 6, 12, 18].map(|shift| (bits >> shift) as u8 & 63);
    }
    if union.ranks.iter().copied().max() > Some(MAX_RANK) { Err(Corrupt) } else { Ok(union.pack()) }
}

fn read_sparse(body: &[u8]) -> Result<Sketch, Corrupt> {
    let mut builder = SketchBuilder::default();
    let mut bytes = body.iter().copied().map(usize::from);
    let mut next = 0;
    while let Some(byte) = bytes.next() {
        next += match byte >> 6 {
            0 => byte + 1,
            1 => ((byte & 63) << 8 | bytes.next().ok_or(Corrupt)?) + 1,
            _ => {
                let (run, rank) = ((byte & 3) + 1, (byte >> 2 & 31) as u8 + 1);
                if next + run > REGISTERS {
                    return Err(Corrupt);
                }
                (next..next + run).for_each(|index| builder.add(Register { index: index as u16, rank }));
                run
            }
        };
    }
    if next == REGISTERS { Ok(builder.pack()) } else { Err(Corrupt) }
}
