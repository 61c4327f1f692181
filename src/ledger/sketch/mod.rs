//! HyperLogLog sketches that agree with Redis's, register for register and estimate for estimate.
//!
//! A [`Sketch`] is the packed form, as stored in Postgres. Its first byte names its layout:
//!
//! - `1`, sparse: for each set register in order, a LEB128 number `gap << 2 | min(rank, 4) - 1`,
//!   where `gap` counts the unset registers since the last one. A rank of 4 or more follows in a
//!   byte of its own.
//! - `2`, dense: a byte `base`, then 8,192 bytes whose low halves hold `rank - base` for the first
//!   half of the registers and whose high halves hold it for the second. A register that does not
//!   fit in four bits follows as its index (two bytes, little-endian) and its rank.
//! - `3`, imported: a number of visitors that another tool counted (eight bytes, little-endian), then a
//!   sketch of layout 1 or 2. These numbers add up, so such a sketch must be merged only once.

mod builder;
mod estimate;
mod hash;
mod hyll;
mod running;
mod vectors;

pub use self::builder::SketchBuilder;
pub use self::hash::Register;
pub use self::running::RunningSketch;

const REGISTERS: usize = 1 << 14;
const HALF: usize = REGISTERS / 2;
const MAX_RANK: u8 = 51;
const SPARSE: u8 = 1;
const DENSE: u8 = 2;
const IMPORTED: u8 = 3;
/// Past this many set registers, dense is hardly larger and much quicker to merge.
const SPARSE_REGISTERS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a sketch is corrupt")]
pub struct Corrupt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch(pub Vec<u8>);

impl Sketch {
    /// What `PFADD` would make of these hashes, each as its eight little-endian bytes.
    pub fn of(hashes: &[u64]) -> Self {
        let mut builder = SketchBuilder::default();
        hashes.iter().for_each(|hash| builder.add(Register::of(*hash)));
        builder.pack()
    }

    /// A sketch of visitors of whom only their number is known.
    pub fn imported(number: i64) -> Self {
        Self::sparse(std::iter::empty()).with_imported(number)
    }

    /// The estimate of this sketch alone, and its imported number. A sparse one is not unpacked for this.
    pub fn estimate(&self) -> Result<(i64, i64), Corrupt> {
        let [SPARSE, entries @ ..] = self.0.as_slice() else {
            let mut union = Union::default();
            union.add(self)?;
            return Ok((union.estimate(), union.imported));
        };
        let mut histogram = [0; 64];
        for_each_sparse(entries, |_, rank| histogram[usize::from(rank)] += 1)?;
        histogram[0] = REGISTERS as u32 - histogram[1..].iter().sum::<u32>();
        Ok((estimate::of_histogram(&histogram), 0))
    }

    fn with_imported(self, number: i64) -> Self {
        if number == 0 { self } else { Self([&[IMPORTED], &number.to_le_bytes()[..], &self.0].concat()) }
    }

    /// From the set registers, in order.
    fn sparse(registers: impl Iterator<Item = Register>) -> Self {
        let mut bytes = vec![SPARSE];
        let mut next = 0;
        registers.for_each(|Register { index, rank }| {
            let index = usize::from(index);
            let mut number = (index - next) << 2 | usize::from(rank.min(4) - 1);
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
            if rank >= 4 {
                bytes.push(rank);
            }
            next = index + 1;
        });
        Self(bytes)
    }
}

/// Sketches unpacked and merged.
#[derive(Clone)]
pub struct Union {
    ranks: Box<[u8; REGISTERS]>,
    /// Visitors who are known only by their number. The estimate leaves them out.
    pub imported: i64,
}

impl Default for Union {
    fn default() -> Self {
        Self { ranks: Box::new([0; REGISTERS]), imported: 0 }
    }
}

impl Union {
    pub fn clear(&mut self) {
        self.ranks.fill(0);
        self.imported = 0;
    }

    pub fn add(&mut self, sketch: &Sketch) -> Result<(), Corrupt> {
        let mut bytes = sketch.0.as_slice();
        if let [IMPORTED, rest @ ..] = bytes {
            let (number, rest) = rest.split_first_chunk().ok_or(Corrupt)?;
            self.imported = self.imported.saturating_add(i64::from_le_bytes(*number));
            bytes = rest;
        }
        match bytes {
            [SPARSE, entries @ ..] => for_each_sparse(entries, |index, rank| self.raise(index, rank)),
            [DENSE, base @ 0..=MAX_RANK, rest @ ..] => self.add_dense(*base, rest),
            _ => Err(Corrupt),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.imported = self.imported.saturating_add(other.imported);
        vectors::raise_all(&mut self.ranks, &other.ranks);
    }

    /// The number of distinct items, as `PFCOUNT` gives it.
    pub fn estimate(&self) -> i64 {
        estimate::estimate(&self.ranks)
    }

    pub fn pack(&self) -> Sketch {
        let set = REGISTERS - vectors::count_equal(&self.ranks, 0);
        let sketch = if set > SPARSE_REGISTERS { self.pack_dense() } else { Sketch::sparse(self.set_registers()) };
        sketch.with_imported(self.imported)
    }

    fn raise(&mut self, index: usize, rank: u8) {
        self.ranks[index] = self.ranks[index].max(rank);
    }

    fn raise_checked(&mut self, index: usize, rank: u8) -> Result<(), Corrupt> {
        if index >= REGISTERS || rank > MAX_RANK {
            return Err(Corrupt);
        }
        self.raise(index, rank);
        Ok(())
    }

    /// Uses a bitmap of the registers, since a branch for each would mostly be mispredicted.
    fn set_registers(&self) -> impl Iterator<Item = Register> {
        let blocks = self.ranks.as_chunks::<64>().0.iter().enumerate();
        blocks.flat_map(|(number, block)| {
            let mut set = set_bits(block);
            std::iter::from_fn(move || {
                let at = set.trailing_zeros() as usize;
                set &= set.wrapping_sub(1);
                Some(Register { rank: *block.get(at)?, index: (number * 64 + at) as u16 })
            })
        })
    }

    fn add_dense(&mut self, base: u8, rest: &[u8]) -> Result<(), Corrupt> {
        let (pairs, overflows) = rest.split_first_chunk().ok_or(Corrupt)?;
        let (overflows, []) = overflows.as_chunks::<3>() else { return Err(Corrupt) };
        vectors::raise_to_dense(&mut self.ranks, base, pairs);
        overflows
            .iter()
            .try_for_each(|&[low, high, rank]| self.raise_checked(u16::from_le_bytes([low, high]).into(), rank))
    }

    fn pack_dense(&self) -> Sketch {
        let base = self.ranks.iter().copied().min().unwrap_or(0);
        let nibble = |rank: &u8| (rank - base).min(15);
        let (first, second) = self.ranks.split_at(HALF);
        let mut bytes = vec![DENSE, base];
        bytes.extend(first.iter().zip(second).map(|(first, second)| nibble(first) | nibble(second) << 4));
        for (index, rank) in (0u16..).zip(self.ranks.iter()).filter(|(_, rank)| **rank - base > 15) {
            bytes.extend(index.to_le_bytes());
            bytes.push(*rank);
        }
        Sketch(bytes)
    }
}

/// Calls `visit` with the index and the rank of each register of a sparse sketch.
fn for_each_sparse(entries: &[u8], mut visit: impl FnMut(usize, u8)) -> Result<(), Corrupt> {
    let mut bytes = entries.iter().copied();
    let mut index = 0;
    while let Some(mut byte) = bytes.next() {
        let (mut number, mut shift) = (usize::from(byte & 0x7f), 7);
        while byte >= 0x80 {
            byte = bytes.next().filter(|_| shift <= 14).ok_or(Corrupt)?;
            number |= usize::from(byte & 0x7f) << shift;
            shift += 7;
        }
        let rank = if number & 3 == 3 { bytes.next().ok_or(Corrupt)? } else { (number & 3) as u8 + 1 };
        index += number >> 2;
        if index >= REGISTERS || rank > MAX_RANK {
            return Err(Corrupt);
        }
        visit(index, rank);
        index += 1;
    }
    Ok(())
}

/// A bit for each register that is set. Ranks are below 128, so adding 127 to one carries into its
/// top bit and no further, and the multiplication gathers a word's eight top bits.
fn set_bits(block: &[u8; 64]) -> u64 {
    block.as_chunks::<8>().0.iter().rev().fold(0, |bits, word| {
        let tops = (u64::from_le_bytes(*word) + 0x7f7f_7f7f_7f7f_7f7f) & 0x8080_8080_8080_8080;
        bits << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpacked(sketch: &Sketch) -> Union {
        let mut union = Union::default();
        union.add(sketch).unwrap();
        union
    }

    #[test]
    fn every_size_survives_both_codecs_and_is_estimated_within_four_standard_errors() {
        for size in [0, 1, 10, 256, 300, 4_000, 6_000, 50_000, 1_000_000u64] {
            let sketch = Sketch::of(&(0..size).collect::<Vec<_>>());
            let union = unpacked(&sketch);
            assert_eq!(union.pack(), sketch);
            assert_eq!(sketch.estimate(), Ok((union.estimate(), 0)));
            assert_eq!(Sketch::from_hyll(&union.to_hyll()), Ok(sketch));
            assert!(union.estimate().abs_diff(size as i64) as f64 <= 4.0 * 0.0081 * size as f64, "{size}");
        }
    }

    #[test]
    fn the_highest_ranks_survive_both_codecs() {
        for filled in [3, REGISTERS] {
            let mut union = Union::default();
            (0..filled).for_each(|index| union.raise(index, [1, 33, MAX_RANK][index % 3]));
            assert_eq!(unpacked(&union.pack()).ranks, union.ranks);
            assert_eq!(Sketch::from_hyll(&union.to_hyll()), Ok(union.pack()));
        }
    }

    #[test]
    fn imported_numbers_add_up_beside_the_registers() {
        let mut union = unpacked(&Sketch::of(&[1, 2, 3]));
        for sketch in [Sketch::imported(40), Sketch::of(&[3, 4]), Sketch::imported(2)] {
            union.add(&sketch).unwrap();
            union = unpacked(&union.pack());
        }
        assert_eq!((union.estimate(), union.imported), (4, 42));
    }

    #[test]
    fn damaged_bytes_are_an_error() {
        for bytes in [
            &[][..],
            &[9],
            &[SPARSE, 0x80],
            &[SPARSE, 3, 99],
            &[SPARSE, 0xfc, 0xff, 0x7f],
            &[DENSE, 0, 1],
            &[IMPORTED, 1],
        ] {
            assert_eq!(Union::default().add(&Sketch(bytes.to_vec())), Err(Corrupt), "{bytes:?}");
            assert_eq!(Sketch(bytes.to_vec()).estimate(), Err(Corrupt), "{bytes:?}");
            assert_eq!(Sketch::from_hyll(bytes), Err(Corrupt), "{bytes:?}");
        }
    }
}
