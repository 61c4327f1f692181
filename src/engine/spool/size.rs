//! How much the spool holds.
//!
//! Other processes may share its folder, so each listing measures it anew. A listing can miss a frame
//! that is being written, so such frames are counted apart until they have landed.

use std::io;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Size(Mutex<Bytes>);

#[derive(Default)]
struct Bytes {
    stored: u64,
    reserved: u64,
}

/// Room for one frame. Once dropped it counts as stored, and the next listing corrects that if it is not.
pub struct Reservation<'a> {
    size: &'a Size,
    length: u64,
}

impl Size {
    /// It can be too high until the next listing, but never too low.
    pub fn bytes(&self) -> u64 {
        let bytes = self.0.lock();
        bytes.stored + bytes.reserved
    }

    /// `None` if that much more would pass the limit.
    pub fn reserve(&self, length: u64, limit: u64) -> Option<Reservation<'_>> {
        let mut bytes = self.0.lock();
        if bytes.stored + bytes.reserved + length > limit {
            return None;
        }
        bytes.reserved += length;
        Some(Reservation { size: self, length })
    }

    /// No reservation ends while `measure` runs, or its result would overwrite a frame that it missed.
    pub fn renew(&self, measure: impl FnOnce() -> io::Result<u64>) -> io::Result<()> {
        let mut bytes = self.0.lock();
        bytes.stored = measure()?;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut bytes = self.size.0.lock();
        bytes.reserved -= self.length;
        bytes.stored += self.length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: u64 = 100;

    #[test]
    fn a_listing_that_misses_a_frame_does_not_give_its_room_away() {
        let size = Size::default();
        let on_its_way = size.reserve(60, LIMIT).unwrap();
        size.renew(|| Ok(0)).unwrap();
        assert!(size.reserve(41, LIMIT).is_none());

        drop(on_its_way);
        assert_eq!(size.bytes(), 60);
        assert!(size.reserve(41, LIMIT).is_none());
        assert!(size.reserve(40, LIMIT).is_some());
    }

    #[test]
    fn a_frame_that_never_landed_takes_no_room_after_the_next_listing() {
        let size = Size::default();
        drop(size.reserve(60, LIMIT));
        size.renew(|| Ok(0)).unwrap();
        assert_eq!(size.bytes(), 0);
    }
}
