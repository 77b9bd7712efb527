//! Readers for the data that workloads run on.

mod array;
pub(crate) mod delimited;
mod formats;
pub mod npy;
pub(crate) mod npz;
pub(crate) mod picture;
pub(crate) mod records;
mod tensors;
mod text;
mod word2vec;

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use array::{Array, Values};
pub(crate) use formats::refuse_foreign;
pub(crate) use text::{decode, ensure_text, excerpt, line_at, line_blocks, lines};

use crate::base::{host, units};

/// The largest file, and the most that a gzipped one may inflate to.
const MAX_FILE_BYTES: u64 = 16 << 30;
const MAX_INFLATED_BYTES: u64 = 2 << 30;
/// Real data shrinks tenfold or so. Past this ratio only a small result is believed.
const MAX_INFLATION: u64 = 250;
const ALWAYS_INFLATED_BYTES: u64 = 64 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A file's bytes, inflated if it is gzipped. The caller adds the path to any error.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let (bytes, is_whole) = read_so_far(path, MAX_FILE_BYTES)?;
    ensure!(is_whole, "its gzip data is truncated");
    Ok(bytes)
}

/// Like [`read_bytes`], for a file that may be half written. Also tells whether it was whole.
pub(crate) fn read_so_far(path: &Path, limit: u64) -> Result<(Vec<u8>, bool)> {
    let size = |bytes: u64| units::quantity(bytes as f64, "B");
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a file");
    let length = metadata.len();
    ensure!(length > 0, "the file is empty");
    ensure!(length <= limit, "its {} are past the limit of {}", size(length), size(limit));
    host::require_memory(2.0 * length as f64)?;
    let bytes = std::fs::read(path)?;
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Ok((bytes, true));
    }
    let limit = inflation_limit(length);
    let mut inflated = Vec::new();
    let mut decoder = flate2::read::MultiGzDecoder::new(&bytes[..]).take(limit + 1);
    let is_whole = match decoder.read_to_end(&mut inflated) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof && !inflated.is_empty() => false,
        outcome => outcome.map(|_| true).context("its gzip data is truncated or damaged")?,
    };
    ensure!(
        inflated.len() as u64 <= limit,
        "it inflates past the limit of {} for a gzip file of its size; unzip it first",
        size(limit)
    );
    Ok((inflated, is_whole))
}

/// The most that compressed data of this length may inflate to.
fn inflation_limit(length: u64) -> u64 {
    (length * MAX_INFLATION).clamp(ALWAYS_INFLATED_BYTES, MAX_INFLATED_BYTES)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read_bytes(path)?).into_owned())
}
