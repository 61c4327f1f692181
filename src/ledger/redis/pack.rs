//! MessagePack as Redis's Lua reads it: binary data is a string, since it knows no other kind.

use rmp::encode::{self, ByteBuf};

const USUAL_BYTES: usize = 8 << 10;

/// Writing to memory cannot fail, so no method here gives an error.
pub struct Pack(ByteBuf);

impl Default for Pack {
    fn default() -> Self {
        Self(ByteBuf::with_capacity(USUAL_BYTES))
    }
}

impl Pack {
    /// To be followed by this many values.
    pub fn array(&mut self, length: usize) -> &mut Self {
        let _ = encode::write_array_len(&mut self.0, length as u32);
        self
    }

    /// To be followed by this many pairs of a [`field`](Self::field) and a value.
    pub fn map(&mut self, length: u32) -> &mut Self {
        let _ = encode::write_map_len(&mut self.0, length);
        self
    }

    pub fn field(&mut self, name: &str) -> &mut Self {
        self.string(name)
    }

    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.joined(&[bytes.as_ref()])
    }

    /// One string, of these parts.
    pub fn joined(&mut self, parts: &[&[u8]]) -> &mut Self {
        let _ = encode::write_str_len(&mut self.0, parts.iter().map(|part| part.len() as u32).sum());
        parts.iter().for_each(|part| self.0.as_mut_vec().extend_from_slice(part));
        self
    }

    /// Lua holds it as a double, which is exact below 2^53.
    pub fn number(&mut self, number: i64) -> &mut Self {
        let _ = encode::write_sint(&mut self.0, number);
        self
    }

    /// A number as a string, for one that is only passed on to a command.
    pub fn digits(&mut self, number: i64) -> &mut Self {
        self.string(itoa::Buffer::new().format(number))
    }

    pub fn boolean(&mut self, value: bool) -> &mut Self {
        let _ = encode::write_bool(&mut self.0, value);
        self
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}
