//! Nothing that a client puts in a forwarding header hides the entry that a proxy appends to it.
#![no_main]

#[path = "../../src/http/forwarded.rs"]
mod forwarded;

use forwarded::{hops, parse_address};

libfuzzer_sys::fuzz_target!(|from_client: &[u8]| {
    for address in hops(from_client).flatten() {
        assert_eq!(parse_address(&address.to_string()), Some(address));
    }
    for entry in [", 2001:db8::7", r#", proto=https;for="[2001:db8::7]:443""#] {
        let line = [from_client, entry.as_bytes()].concat();
        assert_eq!(hops(&line).next(), Some("2001:db8::7".parse().ok()));
    }
});
