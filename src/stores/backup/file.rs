//! The file of a backup.
//!
//! It is one line that says what it is, and then a zstd frame with a checksum. The frame holds blocks,
//! each a length and that many bytes. The first is the [`Header`] as JSON. Then come each table's rows
//! in the binary format of `COPY`, with an empty block after each table.

use std::io::{self, BufRead, BufReader, Read, Write};

use anyhow::{Context, bail, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

const KIND: &str = "hitmeter backup ";
const FORMAT: &str = "1\n";
const BLOCK_BYTES: usize = 256 << 10;
const DAMAGED: &str = "it is damaged or cut short";

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The version of hitmeter that made the backup.
    pub version: String,
    /// The last migration that the database had.
    pub migration: i64,
    pub made_at: DateTime<Utc>,
    /// A table comes after those that it refers to.
    pub tables: Vec<Table>,
}

#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

pub struct Writer<W: Write> {
    encoder: zstd::Encoder<'static, W>,
    block: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn begin(mut output: W, header: &Header) -> io::Result<Self> {
        write!(output, "{KIND}{FORMAT}")?;
        let mut encoder = zstd::Encoder::new(output, 1)?;
        encoder.include_checksum(true)?;
        let mut writer = Self { encoder, block: serde_json::to_vec(header)? };
        writer.end_block()?;
        Ok(writer)
    }

    pub fn add(&mut self, rows: &[u8]) -> io::Result<()> {
        for part in rows.chunks(BLOCK_BYTES) {
            if self.block.len() + part.len() > BLOCK_BYTES {
                self.end_block()?;
            }
            self.block.extend_from_slice(part);
        }
        Ok(())
    }

    pub fn end_table(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.end_block()?;
        }
        self.end_block()
    }

    pub fn finish(self) -> io::Result<()> {
        self.encoder.finish()?.flush()
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.encoder.write_all(&(self.block.len() as u32).to_le_bytes())?;
        self.encoder.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }
}

pub struct Reader<R: Read> {
    decoder: zstd::Decoder<'static, BufReader<R>>,
    block: Vec<u8>,
}

impl<R: Read> Reader<R> {
    pub fn begin(input: R) -> anyhow::Result<(Self, Header)> {
        let (mut input, mut first_line) = (BufReader::new(input), Vec::new());
        input.by_ref().take(32).read_until(b'\n', &mut first_line)?;
        match first_line.strip_prefix(KIND.as_bytes()) {
            Some(format) if format == FORMAT.as_bytes() => {}
            Some([b'2'..=b'9', b'\n']) => bail!("it was made by a later release of hitmeter: restore it with that"),
            Some(_) => bail!("{DAMAGED}, perhaps by a terminal: give docker -T, not -t"),
            None => bail!("{}", describe_other_file(&first_line)),
        }
        let mut reader = Self { decoder: zstd::Decoder::with_buffer(input)?, block: Vec::new() };
        let header = serde_json::from_slice(reader.next_block()?.context(DAMAGED)?).context(DAMAGED)?;
        Ok((reader, header))
    }

    /// The next block, or `None` at the end of a table.
    pub fn next_block(&mut self) -> anyhow::Result<Option<&[u8]>> {
        let mut length = [0; 4];
        self.decoder.read_exact(&mut length).context(DAMAGED)?;
        let length = u32::from_le_bytes(length) as usize;
        ensure!(length <= BLOCK_BYTES, DAMAGED);
        self.block.resize(length, 0);
        self.decoder.read_exact(&mut self.block).context(DAMAGED)?;
        Ok((length > 0).then_some(&self.block))
    }

    /// Verifies the checksum, which comes last. Until then the blocks may be damaged.
    pub fn finish(mut self) -> anyhow::Result<()> {
        ensure!(self.decoder.read(&mut [0]).context(DAMAGED)? == 0, DAMAGED);
        Ok(())
    }
}

fn describe_other_file(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        [b'P', b'G', b'D', b'M', b'P', ..] => "it was made by pg_dump: restore it with pg_restore",
        [0x1f, 0x8b, ..] | [b'P', b'K', ..] => "it is a gzip or ZIP file: unpack it first",
        _ => "it was not made by `hitmeter backup`",
    }
}
