//! The form in which the cache holds numbers: as plain arrays, so that reading them is a copy.

use std::sync::Arc;

use bytemuck::Pod;

use super::disk::{CacheFile, Extent};
use crate::error::{Error, Result};
use crate::simd::mapped;

/// Smaller values stay in memory.
const MIN_DISK_BYTES: usize = 2 << 10;

/// Some lists of numbers, which are read in the order in which they were written.
pub struct Lists {
    shapes: Box<[Shape]>,
    place: Place,
}

#[derive(Clone, Copy)]
struct Shape {
    length: u32,
    item_bytes: u8,
}

enum Place {
    Memory(Box<[u8]>),
    Disk(Extent),
}

#[derive(Default)]
pub struct ListWriter {
    shapes: Vec<Shape>,
    bytes: Vec<u8>,
}

pub struct ListReader<'a> {
    shapes: &'a [Shape],
    place: &'a Place,
    offset: usize,
}

impl Lists {
    pub fn reader(&self) -> ListReader<'_> {
        ListReader { shapes: &self.shapes, place: &self.place, offset: 0 }
    }

    pub fn bytes(&self) -> usize {
        match &self.place {
            Place::Memory(bytes) => bytes.len(),
            Place::Disk(extent) => extent.bytes(),
        }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        matches!(self.place, Place::Disk(_))
    }
}

impl ListWriter {
    pub fn plain<T: Pod>(&mut self, items: &[T]) {
        self.shapes.push(Shape { length: items.len() as u32, item_bytes: size_of::<T>() as u8 });
        self.bytes.extend_from_slice(bytemuck::cast_slice(items));
    }

    /// Stores each number in as few bytes as the largest needs.
    pub fn narrow(&mut self, numbers: &[u32]) {
        match numbers.iter().fold(0, |bits, number| bits | number) {
            0..=0xff => self.plain(&mapped(numbers, |number| number as u8)),
            0x100..=0xffff => self.plain(&mapped(numbers, |number| number as u16)),
            _ => self.plain(numbers),
        }
    }

    pub(super) fn finish(self, file: Option<&Arc<CacheFile>>) -> Lists {
        let extent = file.filter(|_| self.bytes.len() >= MIN_DISK_BYTES).and_then(|file| file.write(&self.bytes));
        Lists {
            shapes: self.shapes.into(),
            place: extent.map_or_else(|| Place::Memory(self.bytes.into()), Place::Disk),
        }
    }
}

impl ListReader<'_> {
    pub fn plain<T: Pod + Default>(&mut self) -> Result<Vec<T>> {
        let shape = self.shapes.split_off_first().expect("lists are read as they were written");
        let mut items = vec![T::default(); shape.length as usize];
        let into: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
        match self.place {
            Place::Memory(bytes) => into.copy_from_slice(&bytes[self.offset..self.offset + into.len()]),
            Place::Disk(extent) => extent.read(self.offset, into).map_err(Error::internal)?,
        }
        self.offset += into.len();
        Ok(items)
    }

    pub fn narrow(&mut self) -> Result<Vec<u32>> {
        Ok(match self.shapes[0].item_bytes {
            1 => mapped(&self.plain::<u8>()?, u32::from),
            2 => mapped(&self.plain::<u16>()?, u32::from),
            _ => self.plain()?,
        })
    }
}
