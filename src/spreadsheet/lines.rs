//! Reads a UTF-8 or UTF-16 file as numbered lines, which may end in LF, CRLF or CR.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Without this limit, a file with no line ends or with an unclosed quote would be read into memory whole.
const MAX_ROW_BYTES: usize = 1 << 20;

/// The text as UTF-8, without a byte-order mark.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// A cursor over a file's lines. A CSV reader can take over from the current line, through [`Read`].
pub struct Lines {
    input: Box<dyn BufRead + Send>,
    /// The current line, ended by `\n`.
    line: Vec<u8>,
    /// How many bytes of `line` have been returned through [`Read`].
    bytes_read: usize,
    number: u64,
    /// Whether the line ended in CR, so that a following LF belongs to it.
    after_cr: bool,
    /// The size so far of the current CSV row, which may span lines.
    row_bytes: usize,
    ended: bool,
}

impl Lines {
    pub fn new(input: impl Read + Send + 'static) -> Self {
        Self {
            input: Box::new(BufReader::new(decoded(input))),
            line: Vec::new(),
            bytes_read: 0,
            number: 0,
            after_cr: false,
            row_bytes: 0,
            ended: false,
        }
    }

    /// Moves to the next line that is not blank. Returns false at the end of the file.
    pub fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.start_row();
            self.read_line()?;
            if self.ended || !self.current().is_empty() {
                return Ok(!self.ended);
            }
        }
    }

    pub fn current(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Starts counting anew towards [`MAX_ROW_BYTES`].
    pub(super) fn start_row(&mut self) {
        self.row_bytes = 0;
    }

    fn read_line(&mut self) -> io::Result<()> {
        self.line.clear();
        self.bytes_read = 0;
        if self.after_cr && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        loop {
            let damaged = |error| io::Error::other(format!("cannot read past line {}: {error}", self.number));
            let buffer = self.input.fill_buf().map_err(damaged)?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let text = &buffer[..end.unwrap_or(buffer.len())];
            self.line.extend_from_slice(text);
            self.after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = text.len() + usize::from(end.is_some());
            self.input.consume(used);
            self.row_bytes += used;
            if self.row_bytes > MAX_ROW_BYTES {
                return Err(io::Error::other(format!(
                    "line {}: the row is longer than 1 MiB; is a quote left open, or a line end missing?",
                    self.number + 1
                )));
            }
            self.ended = used == 0 && self.line.is_empty();
            if self.ended {
                return Ok(());
            }
            if end.is_some() || used == 0 {
                self.line.push(b'\n');
                self.number += 1;
                return Ok(());
            }
        }
    }
}

/// Reads from the current line on. A call returns at most one line, so that `number` is always the line that
/// the CSV reader has reached.
impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_read == self.line.len() {
            self.read_line()?;
        }
        let length = (&self.line[self.bytes_read..]).read(buffer)?;
        self.bytes_read += length;
        Ok(length)
    }
}
