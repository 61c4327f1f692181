//! Opens a command's input: a file or standard input, plain or gzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::progress;

const BUFFER_BYTES: usize = 256 << 10;
/// The first byte of gzip's magic number. One byte is all that the first read of a pipe is sure to return, and no text
/// starts with this byte.
const GZIP_START: u8 = 0x1f;
/// Magic numbers of files that are refused, each with the tool that unpacks the file.
const OTHER_COMPRESSIONS: [(&[u8], &str); 3] = [(b"BZh", "bzip2"), (b"\xfd7zXZ", "xz"), (b"\x28\xb5\x2f\xfd", "zstd")];
/// Magic numbers of files that are not text, each with a description for the error message.
const OTHER_KINDS: [(&[u8], &str); 6] = [
    (b"PGDMP", "an archive of pg_dump's, which `pg_restore --file -` makes plain"),
    (b"PAR1", "a Parquet file"),
    (b"%PDF", "a PDF file"),
    (b"\x89PNG", "an image"),
    (b"\xff\xd8\xff", "an image"),
    (b"SQLite format", "a database"),
];

pub type Source = Box<dyn BufRead + Send>;

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Whether the path is a regular file, which unlike a pipe can be read more than once.
pub fn is_file(path: &Path) -> bool {
    !is_stdin(path) && path.is_file()
}

pub fn open(path: &Path) -> io::Result<Source> {
    decompressed(raw(path)?)
}

/// Like [`open`], with a progress bar that advances as the input is read.
pub fn open_with_bar(path: &Path) -> io::Result<(Source, ProgressBar)> {
    let size = if is_file(path) { Some(path.metadata()?.len()) } else { None };
    let bar = progress::bytes_bar(name(path), size);
    Ok((decompressed(bar.wrap_read(raw(path)?))?, bar))
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens the input without decompressing it.
pub fn raw(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    match io::stdin() {
        _ if !is_stdin(path) => Ok(Box::new(File::open(path)?)),
        stdin if stdin.is_terminal() => Err(io::Error::other("it is a terminal; pipe a file in, or name one")),
        stdin => Ok(Box::new(stdin)),
    }
}

/// Copies the input, so that it can be read more than once. The copy has no name, so even a killed process leaves
/// nothing behind.
pub fn copy_to_temp_file(mut input: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut input, &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// Reads an open file from its start. Clones of a file share one position, so an earlier reader must not be used again.
pub fn from_start(file: &File, bar: &ProgressBar) -> io::Result<Source> {
    let mut file = file.try_clone()?;
    file.rewind()?;
    decompressed(bar.wrap_read(file))
}

/// Replaces `line` with the next line, including its `\n`. Returns false at the end of the input.
///
/// A line longer than `max_bytes` is cut to `max_bytes + 1` bytes, so the caller can tell that it was too long.
pub fn read_line(source: &mut Source, line: &mut Vec<u8>, max_bytes: u64) -> io::Result<bool> {
    line.clear();
    let length = source.take(max_bytes + 1).read_until(b'\n', line)?;
    if length as u64 > max_bytes && !line.ends_with(b"\n") {
        source.skip_until(b'\n')?;
    }
    Ok(length > 0)
}

fn decompressed(input: impl Read + Send + 'static) -> io::Result<Source> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let start = input.fill_buf()?;
    if let Some((_, tool)) = OTHER_COMPRESSIONS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!("it is compressed, but not by gzip; pipe it in from `{tool} -dc`")));
    }
    if let Some((_, kind)) = OTHER_KINDS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!("this is {kind}, not text")));
    }
    Ok(if start.first() == Some(&GZIP_START) {
        Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(input)))
    } else {
        Box::new(input)
    })
}
