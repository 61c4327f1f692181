//! Any bytes are refused, or are a sketch that survives being packed.
#![no_main]

#[path = "../../src/ledger/sketch/mod.rs"]
mod sketch;

use sketch::{Sketch, Union};

fn check(sketch: &Sketch) {
    let mut union = Union::default();
    if union.add(sketch).is_err() {
        return;
    }
    assert!(union.estimate() >= 0);
    let packed = union.pack();
    union.clear();
    union.add(&packed).unwrap();
    assert_eq!(union.pack(), packed);
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (form, bytes) = input;
    // The dense forms have one exact length, which chance would not find.
    let repeated = |length| bytes.iter().copied().cycle().take(length);
    let hyll = |encoding| b"HYLL".iter().copied().chain([encoding]).chain([0; 11]);
    let sketch = match form % 5 {
        0 => Ok(Sketch(bytes.to_vec())),
        1 => Ok(Sketch([2].into_iter().chain(repeated(1 + 8192)).chain(bytes.iter().copied()).collect())),
        2 => Sketch::from_hyll(bytes),
        3 => Sketch::from_hyll(&hyll(0).chain(repeated(12_288)).collect::<Vec<_>>()),
        _ => Sketch::from_hyll(&hyll(1).chain(bytes.iter().copied()).collect::<Vec<_>>()),
    };
    sketch.iter().for_each(check);
});
